// The counter code of ioredis and node-redis. See compare.py.
const Redis = require("ioredis");
const { createClient, WatchError } = require("redis");

const url = `redis://127.0.0.1:${process.argv[2]}`;
const SCRIPT = "local n = redis.call('INCR', KEYS[1]) redis.call('EXPIRE', KEYS[1], 600) return n";
const BIG = "1724551114647752803";

async function run(name, clients, call) {
  const numbers = [];
  await Promise.all(
    clients.map(async (client) => {
      for (let turn = 0; turn < 50; turn++) numbers.push(BigInt(await call(client)));
    }),
  );
  console.log(`${name}\t${numbers.join(" ")}`);
}

async function ioredis() {
  const clients = Array.from({ length: 8 }, () => new Redis(url));
  clients.forEach((client) => client.defineCommand("serial", { numberOfKeys: 1, lua: SCRIPT }));
  await run("ioredis incr", clients, (client) => client.incr("n:io"));
  await run("ioredis multi", clients, async (client) => {
    const replies = await client.multi().incr("n:io:multi").expire("n:io:multi", 600).exec();
    return replies[0][1];
  });
  await run("ioredis script", clients, (client) => client.serial("n:io:script"));
  await clients[0].set("n:io:big", BIG);
  await run("ioredis incr above 2^53", clients, (client) => client.incr("n:io:big"));
  await Promise.all(clients.map((client) => client.quit()));
}

async function nodeRedis() {
  const clients = await Promise.all(Array.from({ length: 8 }, () => createClient({ url }).connect()));
  await run("node-redis incr", clients, (client) => client.incr("n:node"));
  await run("node-redis script", clients, (client) => client.eval(SCRIPT, { keys: ["n:node:script"] }));
  await run("node-redis watch", clients, async (client) => {
    for (;;) {
      await client.watch("n:node:watch");
      const number = Number(await client.get("n:node:watch")) + 1;
      try {
        await client.multi().set("n:node:watch", String(number)).exec();
        return number;
      } catch (error) {
        if (!(error instanceof WatchError)) throw error;
      }
    }
  });
  await clients[0].set("n:node:big", BIG);
  await run("node-redis incr above 2^53", clients, (client) => client.incr("n:node:big"));
  await Promise.all(clients.map((client) => client.quit()));
}

ioredis().then(nodeRedis);
