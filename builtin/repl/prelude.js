// What the REPL offers beyond the language. The three arguments are its only ways out.
(function (request, print, finish) {
  "use strict";
  const waiting = new Map();

  function call(name, input = {}) {
    const error = new Error(); // made here, so that it names the caller's line
    return new Promise((resolve, reject) => {
      waiting.set(request(name, JSON.stringify(input)), { name, error, resolve, reject });
    });
  }

  function resume(id, failed, text) {
    const { name, error, resolve, reject } = waiting.get(id);
    waiting.delete(id);
    error.message = `${name}: ${text}`;
    failed ? reject(error) : resolve(text);
  }

  // Any name is passed on, so that the pipeline resolves aliases and explains mistakes.
  function toolsNamed(names) {
    const bind = (name) => (input) => call(name, input);
    return new Proxy(Object.fromEntries(Array.from(names, (name) => [name, bind(name)])), {
      get: (known, name) =>
        typeof name !== "string" || name in known || name === "then" || name === "toJSON" ? known[name] : bind(name),
    });
  }

  function show(value) {
    if (typeof value !== "object" || value === null || value instanceof Error || value instanceof RegExp) return String(value);
    const path = [];
    return JSON.stringify(value, function (_, item) {
      path.length = path.findLastIndex(({ shown }) => shown === this) + 1;
      if (typeof item === "bigint" || item instanceof Error || item instanceof RegExp) return String(item);
      if (typeof item === "number" && !Number.isFinite(item)) return String(item);
      if (typeof item === "function") return `[function ${item.name}]`;
      if (item instanceof Promise) return "[a promise: await it]";
      if (typeof item !== "object" || item === null) return item;
      if (path.some(({ original }) => original === item)) return "[circular]";
      const shown = item instanceof Map || item instanceof Set ? [...item] : item;
      path.push({ original: item, shown });
      return shown;
    });
  }

  function explain(error) {
    const line = /\bcode:(\d+):\d+/.exec(error?.stack);
    return show(error) + (line ? ` (line ${line[1]})` : "");
  }

  const log = (...values) => print(values.map(show).join(" "));

  async function start(run, body, names) {
    globalThis.tools = toolsNamed(names);
    globalThis.console = { log, info: log, warn: log, error: log, debug: log };
    try {
      const value = await body();
      if (value !== undefined) globalThis._ = value;
      finish(run, false, value === undefined ? "" : show(value));
    } catch (error) {
      finish(run, true, explain(error));
    }
  }

  return { start, resume };
});
