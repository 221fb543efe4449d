// Written by `toolgate init`, and removed by `toolgate init --undo`. It has toolgate judge each call of opencode's own tools.
import { spawn } from "node:child_process"

const [program, ...args] = COMMAND

// hook resolves to what toolgate prints. Any failure rejects, which stops the call.
function hook(message) {
  return new Promise((resolve, reject) => {
    const child = spawn(program, args, { windowsHide: true })
    let reply = ""
    let errors = ""
    child.stdout.setEncoding("utf8").on("data", (text) => (reply += text))
    child.stderr.setEncoding("utf8").on("data", (text) => (errors += text))
    child.on("error", reject)
    child.on("close", (status) => (status === 0 ? resolve(reply) : reject(new Error(errors.trim() || "toolgate's hook failed"))))
    child.stdin.on("error", () => {}) // the status says why it stopped reading
    child.stdin.end(JSON.stringify(message))
  })
}

export const Toolgate = async ({ directory }) => {
  let servers = []
  // open holds the message of each call that has been let go and has not ended.
  const open = new Map()

  async function report(id, event) {
    const message = open.get(id)
    if (open.delete(id)) await hook({ ...message, hook_event_name: event })
  }

  return {
    config: async (config) => {
      servers = Object.keys(config.mcp ?? {}).map((name) => name.replace(/[^\w-]/g, "_"))
    },
    "tool.execute.before": async (call, output) => {
      const message = {
        hook_event_name: "PreToolUse",
        session_id: call.sessionID,
        tool_use_id: call.callID,
        cwd: directory,
        workspace: directory,
        servers,
        tool_name: call.tool,
        tool_input: output.args,
      }
      const reply = JSON.parse(await hook(message))
      if (!["allow", ""].includes(reply.permissionDecision)) throw new Error(reply.permissionDecisionReason)
      // opencode keeps its own reference to the arguments, so they are changed in place.
      if (reply.updatedInput) Object.assign(output.args, reply.updatedInput)
      open.set(call.callID, message)
    },
    "tool.execute.after": (call) => report(call.callID, "PostToolUse"),
    // A call that fails has no "after".
    event: async ({ event }) => {
      const part = event.properties?.part
      if (part?.type === "tool" && part.state?.status === "error") await report(part.callID, "PostToolUseFailure").catch(() => {})
    },
  }
}
