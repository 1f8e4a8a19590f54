// Keep the right view on screen and up to date, and say so when it is not.

import { chosen } from "./address.js";
import * as alerts from "./alerts.js";
import { RequestFailed, get, hasToken, keepToken, listen } from "./api.js";
import { $, h, show } from "./dom.js";
import * as forecaster from "./forecaster.js";
import * as home from "./home.js";
import { placeReader } from "./lists.js";
import * as question from "./question.js";
import { offerTags } from "./tags.js";

const REFRESH_MS = 700;
const RETRY_MS = 1500;
const VIEWS = { home, question, forecaster, alerts };
const STATES = {
  live: ["Live"],
  connected: ["Connected"], // up to date with Kafka, but it cannot tell whether the workers are
  waiting: ["Waiting"],
  loading: ["Loading"],
  stalled: ["Not live", "No worker is keeping up: forecasts are waiting, so these numbers are out of date."],
  behind: ["Catching up", "The server is catching up, so these numbers may be out of date."],
  cut_off: ["Not live", "The server cannot reach Kafka, so these numbers may be out of date."],
  disconnected: ["Disconnected", "The server is not answering. Nothing here is being updated. Trying again…"],
  locked: ["Locked"],
};
const NOTICES = {
  waiting: ["Waiting for a worker, or for Kafka", "The server has not found this namespace’s topics yet. Its log says why. If no worker has run, start one with ", h("code", "hullwatch worker"), "."],
  loading: ["Loading", "The server is reading the questions and their history."],
  empty: ["No questions yet", "They appear here as soon as forecasts arrive. To send a spreadsheet or an event log, run ", h("code", "hullwatch send FILE"), "."],
  unranked: ["This forecaster has no record", "A record begins when a question that they forecast resolves. ", h("a", { href: "#/" }, "See all questions"), "."],
  private: ["Forecasters are not named here", "Their pages come with the leaderboard, which is switched off. ", h("a", { href: "#/" }, "See all questions"), "."],
  missing: ["There is no such question", "It may have been erased or retired, or may not have arrived yet. ", h("a", { href: "#/" }, "See all questions"), "."],
};

let status = { state: "loading" };
let due = false; // what is on screen may be out of date
let onScreen = null; // which view, and which question or forecaster
let wake = () => {};
let connection = new AbortController();

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

function reveal(name, tags = null) {
  offerTags(tags);
  for (const id of [...Object.keys(VIEWS), "sign-in"]) $(id).hidden = id !== name;
  $("notice").hidden = !(name in NOTICES);
  $("glossary").hidden = name === "sign-in";
  if (name in NOTICES) {
    const [heading, ...words] = NOTICES[name];
    show($("notice"), h("h1", heading), h("p", words.map((word) => word.cloneNode?.(true) ?? word)));
  }
  if (name === "home" || !(name in VIEWS)) document.title = "hullwatch";
  for (const [other, view] of Object.entries(VIEWS)) if (other !== name) view.leave();
}

function showState(given) {
  const state = given === "live" && !status.sees_input ? "connected" : given;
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
  refresh(); // a heartbeat too: "2 min ago" ages
  if (changed) showState(status.state);
}

function refresh(atOnce = false) {
  due = true;
  if (atOnce) wake();
}

async function draw() {
  if (status.state in NOTICES) return status.revision && reveal(status.state);
  if (!status.revision) return;
  const [address, choices] = [location.hash, chosen()];
  const wanted = ["question", "forecaster"].find((name) => choices[name]) ?? (choices.view === "alerts" ? "alerts" : "home");
  const view = await VIEWS[wanted].load(status);
  if (address !== location.hash) return;
  reveal(view.name, view.tags);
  view.draw?.();
  if (view.name === "home") for (const link of document.querySelectorAll(".back")) link.href = address || "#/";
  const identity = `${view.name} ${choices[wanted]}`;
  placeReader(identity !== onScreen);
  onScreen = identity;
  showState(status.state);
}

async function keepDrawing() {
  for (;;) {
    let hurried = false;
    const woken = new Promise((resolve) => (wake = () => resolve((hurried = true))));
    if (due) {
      due = false;
      await draw().catch((error) => {
        if (!(error instanceof RequestFailed)) console.error(error);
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
keepDrawing();
keepListening();
