// Prints the published MCP schemas, by revision. The conformance suite's bundle, whose path is the argument, has them as literals.
const source = require("node:fs").readFileSync(process.argv[2], "utf8");

function literalAt(start) {
  let depth = 0;
  for (const token of source.slice(start).matchAll(/`(?:\\.|[^`\\])*`|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[{}]/gs)) {
    if (token[0] === "{") depth++;
    if (token[0] === "}" && --depth === 0) return require("node:vm").runInNewContext(`(${source.slice(start, start + token.index + 1)})`);
  }
}

// Each revision is known by a definition that came with it.
const firstIn = { DiscoverResult: "2026-07-28", CreateTaskResult: "2025-11-25", ElicitRequest: "2025-06-18", AudioContent: "2025-03-26" };
const schemas = {};
for (const match of source.matchAll(/\{\$schema:`[^`]*`,(definitions|\$defs):\{Annotations:/g)) {
  const definitions = literalAt(match.index)[match[1]];
  schemas[firstIn[Object.keys(firstIn).find((name) => definitions[name])]] = definitions;
}
console.log(JSON.stringify(schemas).replaceAll("#/definitions/", "#/$defs/"));
