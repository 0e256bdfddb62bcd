// Written by `backstory setup`, which replaces this file. `backstory setup --undo` removes it.
import { execFile } from "node:child_process";
import { join } from "node:path";

const LAUNCH = {};

const KEPT_BRIEFS = 100;
// Sessions that others read or may have started. OpenClaw spells the kind into the key.
const NOT_PRIVATE = /:(group|channel|subagent|acp|hook|cron):/;

// Resolves to the text to inject, or to "" whatever goes wrong.
const runHook = (payload) =>
  new Promise((resolve) => {
    const options = { env: { ...process.env, ...LAUNCH.env }, timeout: LAUNCH.timeout, windowsHide: true };
    const { stdin } = execFile(LAUNCH.program, LAUNCH.args, options, (_, printed) => resolve(printed));
    stdin.on("error", () => {}).end(JSON.stringify(payload));
  })
    .then((printed) => JSON.parse(printed).hookSpecificOutput.additionalContext)
    .catch(() => "");

export default {
  id: "backstory",
  name: "Backstory",
  register(api) {
    const briefs = new Map();

    const isOwnerAlone = (sessionKey, channel, sender) => {
      if (NOT_PRIVATE.test(sessionKey ?? "")) return false;
      if (!channel || channel === "webchat") return true;
      return (api.config.commands?.ownerAllowFrom ?? []).includes(`${channel}:${sender}`);
    };

    const ask = (event, { sessionId, sessionKey, agentId, workspaceDir }, more) => {
      if (sessionKey?.includes(":incognito-")) return "";
      const database = join(api.runtime.agent.resolveAgentDir(api.config, agentId), "openclaw-agent.sqlite");
      const where = { session_id: sessionId, cwd: workspaceDir, transcript_path: database };
      return runHook({ hook_event_name: event, ...where, ...more });
    };

    // The system prompt is built anew for each turn, and stays in the model's cache only if it is the same.
    const briefOf = async (ctx) => {
      const known = briefs.get(ctx.sessionId);
      const text = known?.text || (await ask("SessionStart", ctx, { source: known?.source ?? "startup" }));
      briefs.delete(ctx.sessionId);
      briefs.set(ctx.sessionId, { ...known, text });
      if (briefs.size > KEPT_BRIEFS) briefs.delete(briefs.keys().next().value);
      return text;
    };

    api.on("before_prompt_build", async (event, ctx) => {
      if (ctx.trigger && ctx.trigger !== "user") return;
      if ((ctx.inputProvenance?.kind ?? "external_user") !== "external_user") return;
      if (!isOwnerAlone(ctx.sessionKey, ctx.channel ?? ctx.messageProvider, ctx.senderId)) return;
      // The brief goes first, so that the prompt's recall does not repeat it.
      const brief = await briefOf(ctx);
      const recalled = await ask("UserPromptSubmit", ctx, { prompt: event.currentUserMessage ?? event.prompt });
      return { appendSystemContext: brief || undefined, prependContext: recalled || undefined };
    });

    api.on("before_tool_call", ({ toolName }, { sessionKey, requester }) => {
      if (!toolName.startsWith("backstory__")) return;
      if (isOwnerAlone(sessionKey, requester?.channel, requester?.senderId)) return;
      return { block: true, blockReason: "This memory is for its owner's private chats alone." };
    });

    api.on("agent_end", async (_, ctx) => void (await ask("Stop", ctx)));
    api.on("before_compaction", async (_, ctx) => void (await ask("Stop", ctx)));
    api.on("after_compaction", (_, ctx) => void briefs.set(ctx.sessionId, { source: "compact" }));
    api.on("before_reset", (_, ctx) => void briefs.set(ctx.sessionId, { source: "clear" }));
  },
};
