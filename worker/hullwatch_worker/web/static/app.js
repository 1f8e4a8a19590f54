// Keep the right view on screen and up to date, and say so when it is not.

import { Refused, get, hasToken, keepToken, listen } from "./api.js";
import { $, h, show } from "./dom.js";
import * as home from "./home.js";
import * as question from "./question.js";

const REFRESH_MS = 700;
const RETRY_MS = 1500;
const STATES = {
  live: ["Live"],
  waiting: ["Waiting"],
  loading: ["Loading"],
  stalled: ["Not live", "No worker is keeping up: forecasts are waiting, so these numbers are out of date."],
  behind: ["Catching up", "The server is catching up, so these numbers may be out of date."],
  cut_off: ["Not live", "The server cannot reach Kafka, so these numbers may be out of date."],
  disconnected: ["Disconnected", "The server is not answering. Nothing here is being updated. Trying again…"],
  locked: ["Locked"],
};
const NOTICES = {
  waiting: ["Waiting for a worker", "No worker has started on this namespace yet. Start one with ", h("code", "hullwatch worker"), "."],
  loading: ["Loading", "The server is reading the questions and their history."],
  empty: ["No questions yet", "They appear here as soon as forecasts arrive. To send a spreadsheet or an event log, run ", h("code", "hullwatch send FILE"), "."],
  missing: ["There is no such question", "It may have been erased, or may not have arrived yet. ", h("a", { href: "#/" }, "See all questions"), "."],
};

let status = { state: "loading" };
let due = false; // what is on screen may be out of date
let wake = () => {};
let connection = new AbortController();

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const questionId = () => new URLSearchParams(location.hash.slice(1)).get("question");

function reveal(name) {
  for (const id of ["home", "question", "sign-in"]) $(id).hidden = id !== name;
  $("notice").hidden = !(name in NOTICES);
  $("glossary").hidden = name === "sign-in";
  if (name in NOTICES) {
    const [heading, ...words] = NOTICES[name];
    show($("notice"), h("h1", heading), h("p", words.map((word) => word.cloneNode?.(true) ?? word)));
  }
  if (name !== "question") {
    document.title = "hullwatch";
    question.leave();
  }
  if (name !== "home") home.leave();
}

function showState(state) {
  const [label, trouble] = STATES[state];
  document.body.dataset.state = state;
  show($("state"), label);
  show($("trouble"), trouble);
  $("trouble").hidden = !trouble;
}

function hear(next) {
  const changed = next.revision !== status.revision || next.state !== status.state;
  status = next;
  show($("namespace"), status.namespace !== "hullwatch" && status.namespace);
  if (changed || status.state === "live") refresh(); // a heartbeat too: "2 min ago" ages
  if (changed) showState(status.state);
}

function refresh(atOnce = false) {
  due = true;
  if (atOnce) wake();
}

async function draw() {
  const id = questionId();
  if (status.state in NOTICES) return status.revision && reveal(status.state);
  if (!status.revision) return;
  const view = await (id === null ? home.load(status) : question.load(id));
  if (id !== questionId()) return;
  reveal(view.name);
  view.draw?.();
  showState(status.state);
}

async function keepDrawing() {
  for (;;) {
    let hurried = false;
    const woken = new Promise((resolve) => (wake = () => resolve((hurried = true))));
    if (due) {
      due = false;
      await draw().catch((error) => {
        if (!(error instanceof Refused || error instanceof DOMException)) console.error(error);
        if (status.revision) showState("disconnected");
        due = true;
      });
    }
    if (!hurried) await Promise.race([pause(REFRESH_MS), woken]);
  }
}

async function keepListening() {
  for (;;) {
    // A browser allows six connections to a server, so a tab that is out of sight gives its up.
    while (document.hidden) await pause(200);
    connection = new AbortController();
    let failure;
    try {
      hear(await get("status"));
      refresh(true);
      if (!(status.state in NOTICES)) await listen(hear, connection);
    } catch (error) {
      failure = error;
    }
    if (document.hidden) continue;
    if (failure?.status === 401) {
      await signIn();
    } else {
      if (failure || !(status.state in NOTICES)) {
        status = { state: "disconnected" };
        showState(status.state);
      }
      await pause(RETRY_MS);
    }
  }
}

async function signIn() {
  status = { state: "locked" };
  showState(status.state);
  reveal("sign-in");
  $("wrong-token").hidden = !hasToken();
  $("token").focus();
  await new Promise((resolve) => $("sign-in").addEventListener("submit", resolve, { once: true }));
  keepToken($("token").value);
  $("token").value = "";
}

addEventListener("submit", (event) => event.preventDefault());
addEventListener("visibilitychange", () => document.hidden && connection.abort());
addEventListener("hashchange", () => refresh(true));
history.scrollRestoration = "manual";
home.start(() => refresh(true));
keepDrawing();
keepListening();
