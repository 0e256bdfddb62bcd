// Written by `backstory setup`, which replaces this file. `backstory setup --undo` removes it.
import { spawn } from "node:child_process";
import { homedir } from "node:os";
import { join, resolve } from "node:path";

const LAUNCH = {};

const dataFolder = join(process.env.XDG_DATA_HOME || join(homedir(), ".local", "share"), "opencode");
const database = resolve(dataFolder, process.env.OPENCODE_DB || "opencode.db");

// Resolves to the text to inject, or to "" whatever goes wrong.
function runHook(payload) {
  return new Promise((done) => {
    const [program, ...args] = LAUNCH.command;
    const child = spawn(program, args, {
      env: { ...process.env, ...LAUNCH.env },
      stdio: ["pipe", "pipe", "ignore"],
      windowsHide: true,
    });
    const timer = setTimeout(() => {
      child.kill("SIGKILL");
      done("");
    }, LAUNCH.timeout);
    const finish = (text) => {
      clearTimeout(timer);
      done(typeof text === "string" ? text : "");
    };
    const chunks = [];
    child.on("error", () => finish(""));
    child.on("close", () => {
      try {
        finish(JSON.parse(Buffer.concat(chunks).toString("utf8")).hookSpecificOutput.additionalContext);
      } catch {
        finish("");
      }
    });
    child.stdout.on("data", (chunk) => chunks.push(chunk));
    child.stdin.on("error", () => {});
    child.stdin.end(JSON.stringify(payload));
  }).catch(() => "");
}

// A handler that throws fails the person's prompt.
const harmless = (handler) => async (input, output) => {
  try {
    await handler(input, output);
  } catch {}
};

export const Backstory = async ({ directory }) => {
  const briefs = new Map();
  const parents = new Map();
  const compacted = new Set();

  const ask = (event, session, more) =>
    runHook({ hook_event_name: event, session_id: session, cwd: directory, transcript_path: database, ...more });

  // The system prompt is not stored, so a resumed session needs its brief as a new one does.
  const briefOf = (session) => {
    if (!briefs.has(session)) {
      const source = compacted.has(session) ? "compact" : "startup";
      const parent = parents.get(session);
      briefs.set(session, parent ? ask("SubagentStart", parent) : ask("SessionStart", session, { source }));
    }
    return briefs.get(session);
  };

  return {
    "experimental.chat.system.transform": harmless(async ({ sessionID }, output) => {
      const text = sessionID && (await briefOf(sessionID));
      if (text) output.system.push(text);
    }),

    "chat.message": harmless(async ({ sessionID }, output) => {
      if (parents.has(sessionID)) return;
      // The brief goes first, so that the prompt's recall does not repeat it.
      await briefOf(sessionID);
      const typed = output.parts.filter((part) => part.type === "text" && !part.synthetic);
      const text = await ask("UserPromptSubmit", sessionID, { prompt: typed.map((part) => part.text).join("\n") });
      const last = output.parts.at(-1);
      if (!text || !last.id || !output.message.id) return;
      output.parts.push({ id: `${last.id}b`, sessionID, messageID: output.message.id, type: "text", synthetic: true, text });
    }),

    "tool.execute.after": harmless(async ({ tool, sessionID, callID, args }, output) => {
      if (tool !== "bash" || !output.metadata.exit) return;
      const failure = { tool_input: { command: args.command }, tool_use_id: callID, error: output.output };
      const text = await ask("PostToolUseFailure", sessionID, failure);
      if (text) output.output += `\n\n${text}`;
    }),

    "experimental.session.compacting": harmless(({ sessionID }) => ask("PreCompact", sessionID)),

    event: harmless(async ({ event: { type, properties } }) => {
      if (type === "session.created" && properties.info.parentID) {
        parents.set(properties.info.id, properties.info.parentID);
      } else if (type === "session.compacted") {
        compacted.add(properties.sessionID);
        briefs.delete(properties.sessionID);
      } else if (type === "session.idle") {
        await ask("Stop", properties.sessionID);
      }
    }),
  };
};
