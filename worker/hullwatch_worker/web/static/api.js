// Talk to the server. EventSource cannot send a token, so the stream is read with fetch.

const SILENCE_MS = 12_000; // the server speaks at least every five seconds

/** It has no `status` if no whole reply came. */
export class RequestFailed extends Error {
  constructor(status) {
    super(status ? `HTTP ${status}` : "no reply");
    this.status = status;
  }
}

let token = null;
try {
  token = sessionStorage.getItem("token");
} catch {} // storage is blocked, so the token lasts until a reload

export const hasToken = () => token !== null;

export function keepToken(given) {
  token = given.trim().replace(/[^!-~]/g, "?"); // a header takes nothing else
  try {
    sessionStorage.setItem("token", token);
  } catch {}
}

async function request(path, query, signal) {
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const response = await fetch(`api/${path}?${new URLSearchParams(query)}`, { headers, signal });
  if (!response.ok) throw new RequestFailed(response.status);
  return response;
}

export async function get(path, query = {}) {
  try {
    return await (await request(path, query, AbortSignal.timeout(SILENCE_MS))).json();
  } catch (error) {
    throw new RequestFailed(error.status);
  }
}

export async function download(path, query) {
  const href = URL.createObjectURL(await (await request(path, query)).blob());
  Object.assign(document.createElement("a"), { href, download: path }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Hand each status to `hear` until the stream ends, falls silent or is aborted. */
export async function listen(hear, controller) {
  const watch = () => setTimeout(() => controller.abort(), SILENCE_MS);
  let watchdog = watch();
  try {
    const response = await request("stream", { only: "status" }, controller.signal);
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = "", part; !(part = await reader.read()).done; ) {
      clearTimeout(watchdog);
      watchdog = watch();
      const lines = (rest + part.value).split("\n");
      rest = lines.pop();
      for (const line of lines) if (line.startsWith("data: ")) hear(JSON.parse(line.slice(6)));
    }
  } finally {
    clearTimeout(watchdog);
  }
}
