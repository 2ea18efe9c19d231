// Answers one request with playground.c, away from the page's thread, so that the page can end it at any time.
"use strict";

const ACTIONS = ["describe", "run", "differentiate"];
const MOST_SHOWN = 4000; // bytes of one value

onmessage = async ({ data: { module, action, program, texts } }) => {
  const reply = { inputs: [], values: [], error: null };
  let wasm;
  const bytes = () => new Uint8Array(wasm.memory.buffer); // a view does not survive the memory's growth
  const decode = (start, end) => new TextDecoder().decode(bytes().subarray(start, end));
  const string = (at) => decode(at, bytes().indexOf(0, at));

  // Returns the address and the size of a terminated copy.
  function copyIn(text) {
    const encoded = new TextEncoder().encode(text + "\0");
    const at = wasm.malloc(encoded.length);
    if (!at) throw new Error("the text is too large");
    bytes().set(encoded, at);
    return [at, encoded.length - 1];
  }

  function typeOf(dtype, rank, shape) {
    const sizes = rank < 0 ? ["*"] : [...new BigInt64Array(wasm.memory.buffer, shape, rank)];
    return `tensor<${[...sizes.map((size) => (size < 0 ? "?" : size)), string(dtype)].join("x")}>`;
  }

  const page = {
    page_input(name, ...type) {
      reply.inputs.push({ name: string(name) || `input ${reply.inputs.length}`, type: typeOf(...type) });
    },
    page_input_text: (input) => copyIn(texts[input])[0],
    page_value(name, result, by, ...type) {
      const of = string(name) || `result ${result}`;
      reply.values.push({ name: by < 0 ? of : `∂ ${of} / ∂ ${reply.inputs[by].name}`, type: typeOf(...type), text: "" });
    },
    page_write(_, at, size) {
      const value = reply.values.at(-1);
      const room = MOST_SHOWN - value.text.length;
      value.text += decode(at, at + Math.min(size, room));
      value.cut ||= size > room;
      return !value.cut;
    },
    page_error(message, line, input) {
      reply.error = { message: string(message), line, input };
    },
  };

  try {
    wasm = (await WebAssembly.instantiate(module, { page, env: { emscripten_notify_memory_growth() {} } })).exports;
    wasm._initialize();
    wasm.answer(...copyIn(program), ACTIONS.indexOf(action));
  } catch (error) {
    reply.error = { message: `error: ${error.message}`, line: 0, input: -1 };
  }
  postMessage(reply);
};
