// @ts-check
// Gets IDs over HTTP, with the built-in fetch.
// Usage: [FAHAO_TOKEN=SECRET] node over-http.cjs http://127.0.0.1:7070

/**
 * IDs stay strings: a JavaScript number would round them.
 * @param {string} name
 * @param {number} count
 * @returns {Promise<string[]>}
 */
async function next(name, count) {
  const token = process.env.FAHAO_TOKEN;
  const response = await fetch(`${process.argv[2]}/v1/ids/${name}?count=${count}`, {
    method: "POST",
    headers: token ? { authorization: `Bearer ${token}` } : {},
    signal: AbortSignal.timeout(10_000),
  });
  const body = /** @type {{ ids: string[], code?: string, detail?: string }} */ (await response.json());
  if (!response.ok) {
    throw new Error(`${body.code}: ${body.detail}`);
  }
  return body.ids;
}

next("default", 3).then((ids) => console.log(ids.join("\n")));
