// Talking to the server, and showing each new state move by move.

import { cardElement, drawScene, labelCards, markMover, say, setTable } from "./board.js";
import { byId, element } from "./cards.js";
import * as choices from "./choices.js";
import { chosenSetup, showMenu } from "./menu.js";
import { drawAbout, drawLog, drawScores, showReview, showRules } from "./panels.js";
import { scenesOf } from "./scenes.js";
import { drawResult, showPiles } from "./scores.js";

const FLIGHT_MILLISECONDS = 400;
const PATIENCE_MILLISECONDS = 200;
const DOUBLE_PRESS_MILLISECONDS = 500;
const NO_SERVER = "The server doesn't answer. Is chinese-ten play --web still running?";

let state = null;
let scenes = [];
let shown = 0; // the scene on the table
let busy = false;
let skipping = false;
let wake = () => {};
let usingKeys = false;
let touching = false;
let lastEnter = -Infinity;

/** Send a command, or without one ask for the state. One at a time: others are dropped. */
async function send(command) {
  if (busy || (command && !state)) return;
  setBusy(true);
  skipping = false;
  const slow = setTimeout(() => command && say("Thinking…", "waiting"), PATIENCE_MILLISECONDS);
  const next = await request(command);
  clearTimeout(slow);
  if (next && (command || next.version !== state?.version)) await show(next);
  setBusy(false);
  if (!next) say(NO_SERVER, "problem");
  else if (command?.setup && next.problem) showMenu(next, command.setup);
  else if (command && (usingKeys || next.dealOver)) focusNext(next);
}

/** Ask about the position. Play goes on meanwhile, and an answer that comes too late is dropped. */
async function ask(question, use) {
  const button = byId(question);
  if (busy || button.disabled || button.getAttribute("aria-disabled") === "true") return;
  button.setAttribute("aria-disabled", true); // A disabled button would lose the focus.
  say("Thinking…", "waiting");
  const { version } = state;
  const answer = await request({ do: question });
  button.removeAttribute("aria-disabled");
  if (!answer) say(NO_SERVER, "problem");
  else if (busy || state.version !== version) return;
  else if (answer.version !== version) catchUp(answer.problem);
  else if (answer.problem) say(answer.problem, "problem");
  else use(answer);
}

async function catchUp(problem) {
  await send();
  if (problem) say(problem, "problem");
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
    setTable(state, state.opening.hand.length);
    drawResult(null);
    drawAbout(state);
    if (!state.dealOver) drawScores(state);
    shown = -1;
  }
  while (shown < scenes.length - 1) await showScene(scenes[++shown], shown === scenes.length - 1);
  markMover(state.legal.length ? 0 : null);
  drawScores(state);
  choices.offerChoices(state);
  const problem = state.problem ?? (state.moves.length < state.names.length * 2 || state.over ? state.warning : null);
  say(problem ?? choices.prompt(state), problem ? "problem" : "");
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

function focusNext({ dealOver }) {
  if (dealOver) byId("go-on").focus();
  else choices.moveFocus(1);
}

function skip() {
  skipping = true;
  wake();
}

function askForHint() {
  ask("hint", ({ hint }) => {
    labelCards(hint.labels, hint.best);
    say(hint.text, "", element("small", "", hint.legend));
    if (usingKeys) cardElement(hint.best).focus();
  });
}

function askForReview() {
  ask("review", ({ review }) => {
    say(choices.prompt(state));
    showReview(review);
  });
}

function choose(target) {
  const card = target.closest(choices.CHOICE);
  if (card) send({ do: "play", card: card.dataset.card });
  else if (target.closest("#go-on")) send({ do: state.over ? "new-game" : "next-deal" });
}

function tap(target) {
  const card = target.closest(choices.CHOICE);
  if (card?.matches(".selected")) choose(card);
  else if (card || byId("hand").querySelector(".selected")) say(choices.select(state, card));
}

byId("felt").addEventListener("click", (event) => {
  // The second click of a double click could land on the card that slid into the gap.
  const { target } = event;
  const inHand = target.closest("#hand");
  if (event.detail > 1 && !(touching && inHand)) return;
  if (target.closest(".seat")) showPiles(state, scenes[shown]);
  else if (busy) skip();
  else if (target.closest("#hint")) askForHint();
  else if (target.closest("#review")) askForReview();
  else if (touching && state.legal.length && !state.pending) tap(target);
  else choose(target);
});

for (const type of ["pointerover", "pointerout", "focusin", "focusout"]) {
  byId("hand").addEventListener(type, ({ target }) => {
    const entering = type === "pointerover" || type === "focusin";
    if (!busy && !touching) choices.showMatches(state, entering ? target.closest(choices.CHOICE) : null);
  });
}

document.addEventListener("pointerdown", (event) => {
  usingKeys = false;
  touching = event.pointerType === "touch";
});
document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  usingKeys = true;
  touching = false;
  const enters = key === "Enter" || key === " ";
  // A key that is held down, or pressed twice, would go on to the next card or the next game.
  const repeated = enters && (event.repeat || event.timeStamp - lastEnter < DOUBLE_PRESS_MILLISECONDS);
  lastEnter = enters ? event.timeStamp : -Infinity;
  if (event.ctrlKey || event.metaKey || event.altKey || target.closest("dialog, select")) return;
  if (key === "ArrowLeft" || key === "ArrowRight") choices.moveFocus(key === "ArrowLeft" ? -1 : 1);
  else if (key === "Escape") skip();
  else if (key.toLowerCase() === "h") askForHint();
  else if (!enters || !(repeated || target.closest(`${choices.CHOICE}, #go-on`))) return;
  else if (!repeated) choose(target);
  event.preventDefault();
});

async function newGame() {
  const setup = chosenSetup();
  skip();
  while (busy) await new Promise((resolve) => setTimeout(resolve, 50));
  send({ do: "new-game", setup });
}

byId("new-game").addEventListener("click", (event) => {
  if (event.detail <= 1 && state) showMenu(state);
});
byId("menu-form").addEventListener("submit", newGame);
byId("show-rules").addEventListener("click", () => {
  if (state) showRules(state);
  offerRules(false);
  remember("rules-read", "yes");
});

byId("pace").addEventListener("change", () => remember("pace", byId("pace").value));
function offerRules(now) {
  byId("show-rules").classList.toggle("primary", now);
}

function remember(key, value) {
  try {
    if (value) localStorage.setItem(key, value);
    return localStorage.getItem(key);
  } catch {
    return null; // A browser that blocks storage starts afresh each time.
  }
}

byId("pace").value = remember("pace") ?? "1";
offerRules(!remember("rules-read"));
say("Dealing…");

// Another tab may have moved meanwhile.
document.addEventListener("visibilitychange", () => document.hidden || send());
send();
