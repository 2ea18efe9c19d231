"""usage: check_page.py FOLDER   Uses the page in FOLDER as a visitor would, and leaves screenshots there."""

import json
import math
import pathlib
import subprocess
import sys
from typing import Any

from browser import Page, visit

FOLDER = pathlib.Path(sys.argv[1])
CONTROL, SHIFT = 2, 8
ENDLESS = """func.func @main(%step: tensor<f32>) -> tensor<f32> {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %0 = stablehlo.while(%x = %step) : tensor<f32> cond {
    %more = stablehlo.compare GT, %x, %zero : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %next = stablehlo.add %x, %step : tensor<f32>
    stablehlo.return %next : tensor<f32>
  }
  return %0 : tensor<f32>
}"""


def negation(tensor: str, name: str = "x") -> str:
    return f"""func.func @f(%x: {tensor} loc("{name}")) -> {tensor} {{
      %y = stablehlo.negate %x : {tensor}
      return %y : {tensor}
    }}"""


def press(page: Page, key: str, modifiers: int = 0) -> None:
    page.call("Input.dispatchKeyEvent", type="keyDown", key=key, modifiers=modifiers)


def type_into(page: Page, selector: str, text: str) -> None:
    page.evaluate(f"document.querySelector('{selector}').focus(); document.activeElement.select()")
    page.call("Input.insertText", text=text)


def texts(page: Page, selector: str) -> Any:
    """The text of each such element, once the page has its answer."""
    page.evaluate(
        "new Promise(function wait(done) { output.ariaBusy == 'true' ? setTimeout(wait, 20, done) : done() })"
    )
    return page.evaluate(f"[...document.querySelectorAll('{selector}')].map((each) => each.textContent)")


def choose(page: Page, sample: int) -> None:
    page.evaluate(f"samples.selectedIndex = {sample}; samples.dispatchEvent(new Event('change'))")
    texts(page, "#note")


def run(page: Page, program: str, modifiers: int = CONTROL) -> str:
    """Returns the error, if any."""
    type_into(page, "#program", program)
    press(page, "Enter", modifiers)
    return str(texts(page, "#error")[0])


def near(found: Any, expected: Any) -> bool:
    if isinstance(expected, list):
        return len(found) == len(expected) and all(map(near, found, expected))
    return math.isclose(found, expected, rel_tol=1e-5)


def expect_values(page: Page, *expected: Any) -> None:
    found = [json.loads(text) for text in texts(page, "#values pre")]
    assert near(found, list(expected)), (found, expected, texts(page, "#error"))


def test_a_layer_has_the_jacobians_of_its_formula(page: Page) -> None:
    w, x = [[0.1, 0.2, 0.3], [0.3, -0.2, -0.1]], [1, 2, 3]
    y = [math.tanh(sum(a * b for a, b in zip(row, x))) for row in w]
    page.evaluate("run.click()")
    expect_values(page, y)
    page.evaluate("differentiate.click()")
    by_w = [[[(1 - y[i] ** 2) * value * (i == j) for value in x] for j in range(2)] for i in range(2)]
    expect_values(page, y, by_w, [[(1 - y[i] ** 2) * value for value in w[i]] for i in range(2)])
    assert texts(page, "#values b") == ["y", "∂ y / ∂ w", "∂ y / ∂ x"]
    page.screenshot(FOLDER / "derivative.png")


def test_the_keyboard_differentiates_a_loop(page: Page) -> None:
    choose(page, 1)
    type_into(page, "#inputs input", "9")
    press(page, "Enter", CONTROL | SHIFT)
    expect_values(page, 3, 1 / 6)


def test_an_input_decides_a_dynamic_size(page: Page) -> None:
    choose(page, 2)
    type_into(page, "#inputs input", "[3, 4]")
    press(page, "Enter", SHIFT)
    expect_values(page, 5, [0.6, 0.8])


def test_an_error_marks_its_line(page: Page) -> None:
    choose(page, 3)
    assert texts(page, "#error")[0].startswith("program:3:") and texts(page, ".marked") == ["3"]
    page.screenshot(FOLDER / "error.png")
    assert run(page, "// é\n" * 500 + "nonsense\n" + "\n" * 500) and texts(page, ".marked") == ["501"]
    page.evaluate("error.querySelector('button').click()")
    assert page.evaluate("program.value.slice(program.selectionStart, program.selectionEnd)") == "nonsense"


def test_a_wrong_input_is_marked(page: Page) -> None:
    type_into(page, "#inputs label:last-child input", "[1, 2]")
    press(page, "Enter")
    assert "3xf32" in texts(page, "#error")[0]
    assert page.evaluate("[...inputs.querySelectorAll('input')].map((field) => field.ariaInvalid)") == ["false", "true"]


def test_markup_stays_text(page: Page) -> None:
    markup = "<img src=x>&amp;"
    assert not run(page, negation("tensor<f32>", markup), CONTROL | SHIFT)
    assert markup in texts(page, "#inputs b") and f"∂ result 0 / ∂ {markup}" in texts(page, "#values b")
    assert markup in run(page, f'func.func @f() {{ "{markup}"() : () -> () \n return }}')
    assert not texts(page, "img")


def test_escape_stops_an_endless_loop(page: Page) -> None:
    type_into(page, "#program", ENDLESS)
    press(page, "Enter", CONTROL)
    page.evaluate(
        "new Promise(function wait(done) { setTimeout(inputs.children.length == 1 ? done : wait, 300, done) })"
    )
    press(page, "Escape")
    assert texts(page, "#error") == ["Stopped."]
    type_into(page, "#inputs input", "-2")
    press(page, "Enter")
    expect_values(page, -2)


def test_the_deadline_stops_an_endless_loop(page: Page) -> None:
    page.evaluate("window.slow = setTimeout; setTimeout = (f, time, ...more) => slow(f, time / 10, ...more)")
    error = run(page, ENDLESS)
    page.evaluate("setTimeout = slow")
    assert error == "Stopped after 10 seconds.", error


def test_a_huge_tensor_is_refused_and_a_large_one_is_cut(page: Page) -> None:
    assert "256 MiB" in run(page, negation("tensor<100000000xf32>"))
    assert "error: " in run(page, negation("tensor<4294967296x4294967296xf32>"))
    assert "error: " in run(page, negation("tensor<100000xf32>"), CONTROL | SHIFT)
    assert not run(page, negation("tensor<1000x1000xf32>"))
    (shown,) = texts(page, "#values pre")
    assert shown.startswith("[[-1") and shown.endswith("(the rest is not shown)") and len(shown) < 5000


def test_a_phone_needs_no_sideways_scrolling(page: Page) -> None:
    page.resize(360, 1100)
    page.evaluate("differentiate.click()")
    assert len(texts(page, "#values pre")) == 3
    page.screenshot(FOLDER / "phone.png")
    assert page.evaluate("document.documentElement.scrollWidth <= document.documentElement.clientWidth")


def main() -> None:
    code = subprocess.run(["wasm-dis", FOLDER / "playground.wasm"], capture_output=True, check=True).stdout
    assert b"f32x4.mul" in code and b"f64x2.mul" in code, "the kernels have no SIMD instructions"
    tests = [test for name, test in globals().items() if name.startswith("test_")]
    with visit(FOLDER) as page:
        for test in tests:
            page.resize(1200, 760)
            choose(page, 0)
            test(page)
        complaints = [
            event for event in page.events if event["method"] in ("Log.entryAdded", "Runtime.exceptionThrown")
        ]
        assert not complaints, complaints
    print(f"{len(tests)} passed, 0 failed")


if __name__ == "__main__":
    main()
