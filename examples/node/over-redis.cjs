// @ts-check
// Gets IDs through node-redis.
// Usage: [FAHAO_TOKEN=SECRET] node over-redis.cjs redis://127.0.0.1:7071

const { createClient } = require("redis");

/** @returns {Promise<void>} */
async function main() {
  const fahao = createClient({ url: process.argv[2], password: process.env.FAHAO_TOKEN });
  await fahao.connect();
  // NEXT gives strings. INCR gives a number, which JavaScript rounds above 2^53.
  /** @type {string[]} */
  const ids = await fahao.sendCommand(["NEXT", "default", "COUNT", "3"]);
  console.log(ids.join("\n"));
  await fahao.quit();
}

main();
