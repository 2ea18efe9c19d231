// The page. A visitor's text reaches it only through textContent and value, never as markup.
import { samples } from "./samples.js";

const DEADLINE_SECONDS = 10;
const $ = (id) => document.getElementById(id);
const editor = $("program");

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// ---- Asking tensorir ----

const compiled = WebAssembly.compileStreaming(fetch("playground.wasm"));
let stop = () => {};

// Gives worker.js's reply, or null if a later request takes over. stop(message) ends it with that error.
function ask(action, texts) {
  stop();
  return new Promise((resolve) => {
    const worker = new Worker("worker.js");
    const deadline = setTimeout(() => stop(`Stopped after ${DEADLINE_SECONDS} seconds.`), DEADLINE_SECONDS * 1000);
    function finish(reply) {
      clearTimeout(deadline);
      worker.terminate();
      resolve(reply);
    }
    const fail = (message) => finish(message ? { error: { message, line: 0, input: -1 } } : null);
    stop = fail;
    worker.onmessage = ({ data }) => finish(data);
    worker.onerror = () => fail("The worker could not start.");
    compiled.then(
      (module) => worker.postMessage({ module, action, program: editor.value, texts }),
      (error) => fail(`tensorir could not load; it needs WebAssembly with SIMD. ${error.message}`),
    );
  });
}

// ---- The editor: line numbers and the mark lie behind the text, and follow its scrolling ----

let markedLine = 0;
let lineCount = 1;
const lineHeight = () => parseFloat(getComputedStyle(editor).lineHeight);

function drawLines() {
  const first = Math.floor(editor.scrollTop / lineHeight()) + 1;
  const length = Math.min(Math.ceil(editor.clientHeight / lineHeight()), lineCount - first) + 1;
  const rows = Array.from({ length }, (_, i) =>
    element("div", { className: first + i === markedLine ? "marked" : "" }, element("span", {}, first + i)),
  );
  $("lines").replaceChildren(...rows);
  $("lines").style.top = `${-(editor.scrollTop % lineHeight())}px`;
}

function countLines() {
  lineCount = editor.value.split("\n").length;
  drawLines();
}

function revealMark() {
  editor.scrollTop = (markedLine - 0.5) * lineHeight() - editor.clientHeight / 2;
  drawLines(); // the scroll event comes only with the next frame
}

function selectMark() {
  const lines = editor.value.split("\n", markedLine);
  const end = lines.join("\n").length;
  editor.focus();
  editor.setSelectionRange(end - lines.at(-1).length, end);
  revealMark();
}

// ---- Inputs and results ----

const fields = () => [...$("inputs").querySelectorAll("input")];
const title = ({ name, type }) => [element("b", {}, name.slice(0, 200)), " ", element("code", {}, type)];
let sampleInputs = [];

// A field stays, with its text and the focus, for as long as its input has the same name and type.
function showInputs(inputs) {
  const labels = $("inputs").children;
  while (labels.length > inputs.length) $("inputs").lastChild.remove();
  inputs.forEach((input, i) => {
    const key = `${input.name} ${input.type}`;
    if (labels[i]?.key === key) return;
    const value = sampleInputs[i] ?? (input.type.includes("complex") ? "(1, 0)" : "1");
    const field = element("input", { value, spellcheck: false, autocapitalize: "off", autocomplete: "off" });
    const label = element("label", { key }, ...title(input), field);
    if (labels[i]) labels[i].replaceWith(label);
    else $("inputs").append(label);
  });
  sampleInputs = [];
}

// Starts each row on a line of its own, under the bracket that it belongs to.
function inRows(text) {
  const rank = text.match(/^\[*/)[0].length;
  return text.replace(/(\]+), /g, (_, closed) => `${closed},\n${" ".repeat(Math.max(rank - closed.length, 0))}`);
}

function showValue(value) {
  const text = inRows(value.text) + (value.cut ? " … (the rest is not shown)" : "");
  return element("div", { className: "value" }, ...title(value), element("pre", { tabIndex: 0 }, text));
}

function showOutcome({ values = [], error = null }, note = "") {
  markedLine = error?.line ?? 0;
  fields().forEach((field, i) => (field.ariaInvalid = String(i === error?.input)));
  $("error").replaceChildren(error?.message ?? "");
  if (markedLine) $("error").append(element("button", { onclick: selectMark }, `Go to line ${markedLine}`));
  $("values").replaceChildren(...(error ? [] : values.map(showValue)));
  $("note").textContent = error ? "" : note;
  drawLines();
}

// ---- Actions ----

let pendingCheck;

// Checks the program and brings the fields up to date; then, unless that is all, runs or differentiates it.
async function perform(action) {
  clearTimeout(pendingCheck);
  $("stop").disabled = false;
  $("output").ariaBusy = "true";
  showOutcome({}, "Working…");
  let reply = await ask("describe");
  if (reply && !reply.error) {
    showInputs(reply.inputs);
    if (action !== "describe") reply = await ask(action, fields().map((field) => field.value));
  }
  if (!reply) return;
  $("stop").disabled = true;
  $("output").ariaBusy = "false";
  showOutcome(reply, action === "describe" ? "The program is valid." : "");
  if (action === "describe") return;
  if (markedLine) revealMark();
  $("output").scrollIntoView({ block: "nearest" });
}

function loadSample() {
  const sample = samples[$("samples").value];
  editor.value = sample.program;
  countLines();
  sampleInputs = sample.inputs;
  $("inputs").replaceChildren();
  perform("describe");
}

editor.oninput = () => {
  stop();
  countLines();
  sampleInputs = [];
  clearTimeout(pendingCheck);
  pendingCheck = setTimeout(perform, 400, "describe");
};
editor.onscroll = drawLines;
new ResizeObserver(drawLines).observe(editor);
$("run").onclick = () => perform("run");
$("differentiate").onclick = () => perform("differentiate");
$("stop").onclick = () => stop("Stopped.");
$("samples").onchange = loadSample;
document.onkeydown = (event) => {
  if (event.key === "Escape") $("stop").click();
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey || event.target.matches("input"))) {
    event.preventDefault();
    perform(event.shiftKey ? "differentiate" : "run");
  }
};
$("samples").append(...Object.keys(samples).map((name) => new Option(name)));
loadSample();
