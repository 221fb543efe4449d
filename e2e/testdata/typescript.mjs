// Drives toolgate with the official TypeScript clients. The arguments are a scenario and toolgate's command line.
import assert from "node:assert/strict";
import { Client as LegacyClient } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as LegacyTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { Client, InMemoryTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { App } from "@modelcontextprotocol/ext-apps";
import { AppBridge, getToolUiResourceUri } from "@modelcontextprotocol/ext-apps/app-bridge";

const [scenario, command, ...args] = process.argv.slice(2);
const identity = { name: "typescript", version: "1" };
const toolgate = { command, args, env: process.env };

// A client of the first SDK checks the whole list, and each result against its tool's schema.
async function legacy() {
  const client = new LegacyClient(identity, { capabilities: { elicitation: { form: {}, url: {} } } });
  const asked = [];
  client.setRequestHandler(ElicitRequestSchema, ({ params }) => {
    asked.push(params);
    return params.url ? { action: "accept" } : { action: "accept", content: { interpretation: "snake" } };
  });
  await client.connect(new LegacyTransport(toolgate));
  await client.listTools();
  const listed = await client.callTool({ name: "up__list" });
  assert.deepEqual(listed.structuredContent, { result: [1, 2] });
  assert.equal(asked[0].url, "https://example.com/key");
  assert.ok(asked[0].elicitationId);

  const research = { name: "everything__simulate-research-query", arguments: { topic: "python", ambiguous: true } };
  const messages = await Array.fromAsync(client.experimental.tasks.callToolStream(research, undefined, { task: {} }));
  assert.equal(messages[0].type, "taskCreated");
  assert.match(messages.at(-1).result.content[0].text, /python \(snake\)/);
  await client.close();
}

// A host shows an app, which calls a tool that is only for it.
async function app(mode) {
  const capabilities = { extensions: { "io.modelcontextprotocol/ui": { mimeTypes: ["text/html;profile=mcp-app"] } } };
  const client = new Client(identity, { capabilities, versionNegotiation: { mode } });
  await client.connect(new StdioClientTransport(toolgate));
  assert.equal(client.getNegotiatedProtocolVersion(), mode.pin ?? "2025-11-25");
  const tools = Object.fromEntries((await client.listTools()).tools.map((tool) => [tool.name, tool]));
  assert.deepEqual(tools["poll-system-stats"]._meta.ui.visibility, ["app"]);
  assert.deepEqual(tools.Bash._meta.ui.visibility, ["model"]);
  const page = await client.readResource({ uri: getToolUiResourceUri(tools["monitor__get-system-info"]) });
  assert.equal(page.contents[0].mimeType, "text/html;profile=mcp-app");
  assert.match(page.contents[0].text, /poll-system-stats/);

  const [hostEnd, appEnd] = InMemoryTransport.createLinkedPair();
  await new AppBridge(client, identity, { serverTools: {} }).connect(hostEnd);
  const view = new App(identity, {}, { autoResize: false });
  await view.connect(appEnd);
  const stats = await view.callServerTool({ name: "poll-system-stats", arguments: {} });
  assert.ok(stats.structuredContent.memory.usedBytes > 0);
  const denied = await view.callServerTool({ name: "get-system-info", arguments: {} });
  assert.match(denied.content[0].text, /mcp__monitor__get-system-info/);
  assert.ok(denied.isError);
  await client.close();
}

await { legacy, legacyApp: () => app("legacy"), modernApp: () => app({ pin: "2026-07-28" }) }[scenario]();
console.log("passed");
