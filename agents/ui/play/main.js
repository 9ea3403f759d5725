// Talking to the server, and showing each new state move by move.

import { cardElement, drawScene, markMover, setTable } from "./board.js";
import { byId } from "./cards.js";
import * as choices from "./choices.js";
import { drawAbout, drawLog, drawScores, say, showPiles } from "./panels.js";
import { scenesOf } from "./scenes.js";

const FLIGHT_MILLISECONDS = 400;
const PATIENCE_MILLISECONDS = 200;

let state = null;
let scenes = [];
let shown = 0; // the scene on the table
let busy = false;
let skipping = false;
let wake = () => {};
let usingKeys = false;

/** Send a command, or without one ask for the state. One at a time: others are dropped. */
async function send(command) {
  if (busy || (command && !state)) return;
  setBusy(true);
  skipping = false;
  const slow = setTimeout(() => command && say("Thinking…"), PATIENCE_MILLISECONDS);
  const next = await request(command);
  clearTimeout(slow);
  if (next && (command || next.version !== state?.version)) await show(next);
  setBusy(false);
  if (!next) say("The server doesn't answer. Is chinese-ten play --web still running?", true);
  else if (command && (usingKeys || next.dealOver)) focusNext(next);
}

async function request(command) {
  const post = {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ ...command, version: state?.version }),
  };
  try {
    const answer = await (command ? fetch("api/command", post) : fetch("api/state"));
    const next = await answer.json();
    return next.version ? next : null;
  } catch {
    return null;
  }
}

async function show(next) {
  const sameDeal = next.game === state?.game && next.deal === state?.deal;
  // A reload, or a tab that fell behind, goes straight to the present.
  const firstLook = !state && next.moves.some((move) => move.seat === 0);
  skipping ||= firstLook || Boolean(next.problem) || document.hidden;
  choices.withdrawChoices();
  state = next;
  scenes = scenesOf(state);
  if (!sameDeal) {
    setTable(state);
    byId("result").hidden = true;
    drawAbout(state);
    if (!state.dealOver) drawScores(state);
    shown = -1;
  }
  while (shown < scenes.length - 1) await showScene(scenes[++shown], shown === scenes.length - 1);
  markMover(state.legal.length ? 0 : null);
  drawScores(state);
  choices.offerChoices(state);
  if (state.hint) choices.showHint(state.hint);
  const hint = state.hint && `${state.hint.text} Figures are expected margins.`;
  say(state.problem ?? hint ?? choices.prompt(state), Boolean(state.problem));
}

async function showScene(scene, last) {
  const pace = skipping ? 0 : Number(byId("pace").value);
  if (!last && (!pace || scene.pause === null)) return;
  drawScene(state, scene, FLIGHT_MILLISECONDS * pace);
  drawLog(state, scene);
  if (!pace) return;
  say(scene.caption);
  const pause = last && !state.dealOver ? 0 : scene.pause;
  await new Promise((resolve) => {
    wake = resolve;
    setTimeout(resolve, (FLIGHT_MILLISECONDS + pause) * pace);
  });
}

function setBusy(now) {
  busy = now;
  document.body.setAttribute("aria-busy", now);
  byId("hint").disabled = now || !state?.legal.length;
}

function focusNext({ dealOver, hint }) {
  if (dealOver) byId("go-on").focus();
  else if (hint) cardElement(hint.best).focus();
  else choices.moveFocus(1);
}

function skip() {
  skipping = true;
  wake();
}

function askForHint() {
  if (!byId("hint").disabled) send({ do: "hint" });
}

function choose(target) {
  const card = target.closest(choices.CHOICE);
  if (card) send({ do: "play", card: card.dataset.card });
  return Boolean(card);
}

byId("felt").addEventListener("click", (event) => {
  // The second click of a double click could land on the card that slid into the gap.
  if (event.detail > 1) return;
  if (event.target.closest(".pile")) showPiles(state, scenes[shown]);
  else if (busy) skip();
  else if (event.target.closest("#hint")) askForHint();
  else if (event.target.closest("#go-on")) send({ do: state.over ? "new-game" : "next-deal" });
  else choose(event.target);
});

for (const type of ["pointerover", "pointerout", "focusin", "focusout"]) {
  byId("hand").addEventListener(type, ({ target }) => {
    const entering = type === "pointerover" || type === "focusin";
    if (!busy) choices.showMatches(state, entering ? target.closest(choices.CHOICE) : null);
  });
}

document.addEventListener("pointerdown", () => (usingKeys = false));
document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  usingKeys = true;
  if (event.ctrlKey || event.metaKey || event.altKey || target.closest("dialog, select")) return;
  if (key === "ArrowLeft" || key === "ArrowRight") choices.moveFocus(key === "ArrowLeft" ? -1 : 1);
  else if (key === "Escape") skip();
  else if (key.toLowerCase() === "h") askForHint();
  else if (key !== "Enter" && key !== " ") return;
  // A key held down would play the whole hand.
  else if (!event.repeat && !choose(target)) return;
  event.preventDefault();
});

async function newGame() {
  skip();
  while (busy) await new Promise((resolve) => setTimeout(resolve, 50));
  send({ do: "new-game" });
}

byId("new-game").addEventListener("click", (event) => {
  if (event.detail > 1 || !state) return;
  const begun = state.deal > 1 || state.moves.some((move) => move.seat === 0);
  if (begun && !state.over) byId("leave").showModal();
  else newGame();
});
byId("leave-game").addEventListener("click", newGame);
byId("show-rules").addEventListener("click", () => byId("rules").showModal());

byId("pace").addEventListener("change", () => localStorage.setItem("pace", byId("pace").value));
try {
  byId("pace").value = localStorage.getItem("pace") ?? "1";
} catch {
  // A browser that blocks storage starts at the normal pace.
}

// Another tab may have moved meanwhile.
document.addEventListener("visibilitychange", () => document.hidden || send());
send();
