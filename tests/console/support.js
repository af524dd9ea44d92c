// Real servers on free loopback ports, and a real browser.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

const work = mkdtempSync(join(tmpdir(), "fahao-console-"));
const children = [];
process.on("exit", () => {
  for (const child of children) child.kill("SIGKILL");
  rmSync(work, { recursive: true, force: true, maxRetries: 5 });
});
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

/** @param {string} name A program, and the Debian package that holds it. */
function onPath(name) {
  const found = process.env.PATH.split(delimiter).map((folder) => join(folder, name)).find(existsSync);
  if (!found) throw new Error(`this test needs ${name}: sudo apt-get install ${name}`);
  return found;
}

/**
 * Starts a server, and waits for the line of its log that says it is ready.
 * @param {string} program
 * @param {string[]} args
 * @param {string} cwd
 * @param {RegExp} ready
 */
async function start(program, args, cwd, ready) {
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("FAHAO_")));
  const child = spawn(program, args, { cwd, env });
  children.push(child);
  const log = [];
  const line = await new Promise((resolve, reject) => {
    for (const input of [child.stdout, child.stderr]) {
      createInterface({ input }).on("line", (line) => (ready.test(line) ? resolve(line) : log.push(line)));
    }
    child.on("error", reject).on("close", () => reject(new Error(`${program} ended:\n${log.join("\n")}`)));
  });
  return { child, line };
}

/**
 * @param {string} binary
 * @param {string} toml
 * @param {{ folder?: string, httpPort?: number, respPort?: number }} [former] A node that has ended, whose place it takes.
 */
export async function startNode(binary, toml, { folder = newFolder(), httpPort = 0, respPort = 0 } = {}) {
  writeFileSync(join(folder, "fahao.toml"), toml);
  const flags = `serve --config fahao.toml --http 127.0.0.1:${httpPort} --resp 127.0.0.1:${respPort} --threads 1 --log-format json`;
  const { child, line } = await start(binary, flags.split(" "), folder, /"message":"ready"/);
  const { http, resp } = JSON.parse(line);
  const url = `http://${http}`;
  const call = async (path, method = "GET", body = undefined) => {
    const headers = { "content-type": "application/json" };
    return (await fetch(`${url}${path}`, { method, headers, body: JSON.stringify(body) })).json();
  };
  const issue = async (name, query = "") => (await call(`/v1/ids/${name}${query}`)).ids[0];
  const define = (name, definition) => call(`/v1/generators/${name}`, "PUT", definition);
  const [ownHttpPort, ownRespPort] = [http, resp].map((address) => Number(address.split(":")[1]));
  return { child, folder, url, httpPort: ownHttpPort, respPort: ownRespPort, call, issue, define };
}

export function newFolder() {
  return mkdtempSync(join(work, "folder-"));
}

/** @param {...{ child: import("node:child_process").ChildProcess }} servers */
export async function kill(...servers) {
  await Promise.all(servers.map(({ child }) => child.kill("SIGKILL") && once(child, "exit")));
}

/**
 * A store that a test can stop and wipe.
 * @param {{ port: number }} [primary] Makes it a replica.
 */
export async function startRedis(primary) {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  const follow = primary ? ` --replicaof 127.0.0.1 ${primary.port}` : "";
  const flags = `--bind 127.0.0.1 --port ${port} --appendonly yes --appendfsync always --repl-diskless-sync-delay 0${follow}`;
  const { child } = await start(onPath("redis-server"), flags.split(" "), newFolder(), primary ? /AOF rewrite finished/ : /Ready to accept/);
  return { child, port, url: `redis://127.0.0.1:${port}` };
}

/**
 * One inline Redis command.
 * @param {number} port
 * @param {string} command
 */
export async function sendCommand(port, command) {
  const socket = connect(port, "127.0.0.1");
  socket.write(`${command}\r\n`);
  const [reply] = await once(socket, "data");
  socket.destroy();
  return String(reply).trim();
}

export function launchBrowser() {
  const args = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync";
  return chromium.launch({ executablePath: onPath("chromium"), args: args.split(" ") });
}
