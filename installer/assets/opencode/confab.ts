// Written by confabctl, which replaces this file. `confabctl hooks remove` takes it out.
//
// Hands OpenCode's events to confab-hook and applies its answers. Version 1 calls `server`, and
// version 2 calls `setup`. An exception would fail the agent's work, so only a denial throws.

import { spawn } from "node:child_process";

const PROGRAM: string = "confab-hook";
/** Room for one of the user's own hooks, which may take 600 s. */
const TIMEOUT_MS = 630_000;
const MAX_CONTEXTS = 16;

type Fields = Record<string, unknown>;
type Answer = { context?: string; notice?: string; denial?: string; tool_input?: Fields };
type Info = {
  parentID?: string;
  directory?: string;
  location?: { directory?: string };
  tokens?: { input?: number };
};
type Session = { id: string; root?: Session; cwd: string; contexts: string[]; inTurn: boolean };

/** Resolves to the empty answer on any failure. */
function run(event: string, payload: Fields): Promise<Answer> {
  return new Promise<Answer>((resolve) => {
    const input = JSON.stringify(payload);
    const child = spawn(PROGRAM, [event, "--provider", "opencode"], {
      stdio: ["pipe", "pipe", "ignore"],
    });
    const timer = setTimeout(() => child.kill(), TIMEOUT_MS).unref();
    let output = "";
    const finish = (): void => {
      clearTimeout(timer);
      resolve(quietly(() => JSON.parse(output)).then((answer) => answer ?? {}));
    };
    child.on("error", finish).on("close", finish);
    child.stdout.setEncoding("utf8").on("data", (text: string) => {
      output += text;
    });
    child.stdin.on("error", () => {}).end(input);
  }).catch(() => ({}));
}

async function quietly<T>(work: () => T | Promise<T>): Promise<T | undefined> {
  try {
    return await work();
  } catch {
    return undefined;
  }
}

/** What both versions share. Only a root session has starts, prompts, stops and an end. */
function bridge(
  directory: () => string,
  lookUp: (id: string) => Promise<Info | undefined>,
  notify: (message: string) => unknown,
) {
  const sessions = new Map<string, Promise<Session>>();
  const stopping = new Set<Promise<unknown>>();

  async function send(event: string, session: Session, fields: Fields = {}): Promise<Answer> {
    const ids = { session_id: session.id, root_session_id: session.root?.id };
    const answer = await run(event, { ...ids, cwd: session.cwd, ...fields });
    const { notice, context } = answer;
    if (notice) void quietly(() => notify(notice));
    if (context && event !== "post-tool-use" && !session.contexts.includes(context)) {
      // The first is the session's handoff, so it stays.
      if (session.contexts.push(context) > MAX_CONTEXTS) session.contexts.splice(1, 1);
    }
    return answer;
  }

  async function start(id: string): Promise<Session> {
    const info = await quietly(() => lookUp(id));
    const parent = info?.parentID ? await open(info.parentID) : undefined;
    const cwd = info?.directory ?? info?.location?.directory ?? directory();
    const session = { id, root: parent?.root ?? parent, cwd, contexts: [], inTurn: false };
    const source = info?.tokens?.input ? "resume" : "startup";
    if (!parent) await send("session-start", session, { source });
    return session;
  }

  /** Neither version reports every start, so a session starts when we first hear of it. */
  function open(id: string): Promise<Session> {
    const session = sessions.get(id) ?? start(id);
    sessions.set(id, session);
    return session;
  }

  return {
    async prompt(id: string, prompt: string): Promise<void> {
      const session = await open(id);
      session.inTurn = true;
      if (!session.root) await send("user-prompt-submit", session, { prompt });
    },
    async contexts(id: string): Promise<string[]> {
      return (await sessions.get(id))?.contexts ?? [];
    },
    async tool(event: string, id: string, fields: Fields): Promise<Answer> {
      return send(event, await open(id), fields);
    },
    async turn(id: string, going: boolean): Promise<void> {
      const session = await sessions.get(id);
      if (!session || session.root || session.inTurn === going) return;
      session.inTurn = going;
      if (going) return;
      const stop = send("stop", session).finally(() => stopping.delete(stop));
      stopping.add(stop);
    },
    async exit(): Promise<void> {
      await Promise.all([...sessions.keys()].map((id) => this.turn(id, false)));
      await Promise.all(stopping);
      const roots = (await Promise.all(sessions.values())).filter((session) => !session.root);
      sessions.clear();
      await Promise.all(roots.map((root) => send("session-end", root, { reason: "exit" })));
    },
  };
}

type Call = { sessionID: string; tool: string };
type Server = {
  directory: string;
  client: {
    session: { get(request: { path: { id: string } }): Promise<{ data?: Info }> };
    tui: { showToast(request: { body: { message: string; variant: "info" } }): unknown };
  };
};
type Part = { text?: string; synthetic?: boolean };
type Status = { type: string; properties: { sessionID: string; status: { type: string } } };
type Output = { output?: string; content?: unknown; metadata?: { exit?: number } };

async function server(ctx: Server): Promise<Fields> {
  const confab = bridge(
    () => ctx.directory,
    async (id) => (await ctx.client.session.get({ path: { id } })).data,
    (message) => ctx.client.tui.showToast({ body: { message, variant: "info" } }),
  );
  return {
    event: (input: { event: Status }) =>
      quietly(() => {
        const { type, properties } = input.event;
        if (type !== "session.status") return;
        return confab.turn(properties.sessionID, properties.status.type !== "idle");
      }),
    "chat.message": (input: Call, output: { parts: Part[] }) =>
      quietly(() => {
        const typed = output.parts.filter((part) => part.text && !part.synthetic);
        return confab.prompt(input.sessionID, typed.map((part) => part.text).join("\n"));
      }),
    "experimental.chat.system.transform": (input: Call, output: { system: string[] }) =>
      quietly(async () => void output.system.push(...(await confab.contexts(input.sessionID)))),
    "tool.execute.before": async (call: Call, output: { args: Fields }) => {
      const denial = await quietly(async () => {
        const fields = { tool_name: call.tool, tool_input: output.args };
        const answer = await confab.tool("pre-tool-use", call.sessionID, fields);
        // OpenCode goes on with the object that it passed.
        Object.assign(output.args, answer.tool_input);
        return answer.denial;
      });
      if (denial !== undefined) throw new Error(denial);
    },
    "tool.execute.after": (call: Call & { args: Fields }, result: Output) =>
      quietly(async () => {
        const { context } = await confab.tool("post-tool-use", call.sessionID, {
          tool_name: call.tool,
          tool_input: call.args,
          tool_response: { output: result.output ?? result.content, exit: result.metadata?.exit },
        });
        if (context && result.output !== undefined) result.output += `\n\n${context}`;
      }),
    dispose: () => quietly(() => confab.exit()),
  };
}

type Text = { type: "text"; text: string };
type ToolEvent = Call & {
  input: Fields;
  result?: { output?: { output?: unknown; exit?: number }; content?: Text[] };
};
type SessionEvent = { sessionID: string; prompt: { text: string }; system: Text[] };
type Hookable<Event> = { hook(name: string, handler: (event: Event) => unknown): unknown };
type Setup = {
  location: { directory: string };
  tool?: Hookable<ToolEvent>;
  session: Hookable<SessionEvent> & { get(request: { sessionID: string }): Promise<Info> };
  event: { subscribe(): AsyncIterable<{ type: string; data: { sessionID: string } }> };
};

async function setup(ctx: Setup): Promise<(() => Promise<void>) | undefined> {
  // Version 1 calls this too.
  const tool = ctx?.tool;
  if (!tool?.hook) return;
  const confab = bridge(
    () => ctx.location.directory,
    (sessionID) => ctx.session.get({ sessionID }),
    // Version 2 gives a plugin no way to address the user.
    () => {},
  );
  const on = <Event>(source: Hookable<Event>, name: string, work: (event: Event) => unknown) =>
    quietly(() => source.hook(name, async (event) => void (await quietly(() => work(event)))));
  await quietly(() =>
    tool.hook("execute.before", async (call) => {
      const denial = await quietly(async () => {
        const fields = { tool_name: call.tool, tool_input: call.input };
        const answer = await confab.tool("pre-tool-use", call.sessionID, fields);
        if (answer.tool_input) call.input = answer.tool_input;
        return answer.denial;
      });
      if (denial !== undefined) throw new Error(denial);
    }),
  );
  await on(tool, "execute.after", async ({ tool, sessionID, input, result }) => {
    const output = result?.output?.output ?? result?.content?.map((part) => part.text).join("\n");
    const { context } = await confab.tool("post-tool-use", sessionID, {
      tool_name: tool,
      tool_input: input,
      tool_response: { output, exit: result?.output?.exit },
    });
    if (context) result?.content?.push({ type: "text", text: context });
  });
  await on(ctx.session, "prompt", (event) => confab.prompt(event.sessionID, event.prompt.text));
  await on(ctx.session, "context", async ({ sessionID, system }) => {
    for (const text of await confab.contexts(sessionID)) system.push({ type: "text", text });
  });
  void quietly(async () => {
    for await (const { type, data } of ctx.event.subscribe()) {
      const phase = /^session\.execution\.(started|succeeded|failed|interrupted)$/.exec(type)?.[1];
      if (phase) await quietly(() => confab.turn(data.sessionID, phase === "started"));
    }
  });
  return () => quietly(() => confab.exit());
}

export default { id: "confab", server, setup };
