"use strict";

const byId = (id) => document.getElementById(id);
const frames = JSON.parse(byId("frames").textContent);
const RANKS = ["A", "2", "3", "4", "5", "6", "7", "8", "9", "10", "J", "Q", "K"];
const SUITS = ["clubs", "diamonds", "hearts", "spades"];
let at = 0;

// Strings become text nodes, so an agent's name is never read as HTML.
function make(tag, classes, ...children) {
  const element = document.createElement(tag);
  element.className = classes;
  element.append(...children.filter((child) => child !== null));
  return element;
}

const smallPrint = (text) => make("span", "small-print", text);
const rank = (card) => RANKS[card >> 2];
const isRed = (card) => card % 4 === 1 || card % 4 === 2;
const figure = (points) => String(Math.round(points * 10) / 10);
const tone = (margin) => (margin > 0 ? "good" : margin < 0 ? "bad" : "");

function suit(card) {
  const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  svg.innerHTML = `<use href="#suit${card % 4}"/>`;
  return svg;
}

function bar(share) {
  const filled = make("div", "");
  filled.style.width = `${100 * Math.min(Math.max(share, 0), 1)}%`;
  return make("div", "bar", filled);
}

function cardFace(card, size) {
  if (card === null) return make("div", "card back");
  const { scene, chosen } = frames[at];
  const element = make("div", `card ${size}`, make("b", "", rank(card)), suit(card));
  if (size !== "small" && scene.values[card]) element.append(make("i", "", scene.values[card]));
  element.setAttribute("role", "img");
  element.setAttribute("aria-label", `${rank(card)} of ${SUITS[card % 4]}`);
  element.classList.toggle("red", isRed(card));
  const choice = size !== "small" && (card === chosen || scene.picks.includes(card));
  element.classList.toggle("marked", choice || card === scene.pending);
  element.classList.toggle("chosen", choice && card === chosen);
  return element;
}

const row = (cards, classes, size = "") =>
  make("div", `cards ${classes}`, ...cards.map((card) => cardFace(card, size)));

function seatPanel(scene, number) {
  const seat = scene.seats[number];
  const head = make(
    "div",
    "head",
    make("span", "name", seat.name),
    seat.is_dealer ? smallPrint("dealer") : null,
    make("span", `points ${seat.points > scene.par ? "good" : ""}`, seat.points),
    smallPrint(`/ par ${figure(scene.par)}`),
  );
  const pile = row(seat.pile, "pile", "small");
  seat.pile.forEach((card, i) => pile.children[i].classList.toggle("worthless", !scene.values[card]));
  return make(
    "section",
    number === scene.mover ? "seat mover" : "seat",
    head,
    bar(seat.points / (2 * scene.par)),
    seat.standing ? smallPrint(seat.standing) : null,
    row(seat.hand ?? Array(seat.hand_size).fill(null), "hand"),
    pile,
  );
}

function stock(scene) {
  const parts = [row(scene.stock_size ? [null] : [], "top")];
  parts.push(smallPrint(`stock ${scene.stock_size}${scene.stock?.length ? ", top first" : ""}`));
  if (scene.stock) parts.push(row(scene.stock, "", "small"));
  if (scene.bottom !== null) parts.push(row([scene.bottom], "", "small"), smallPrint("bottom card"));
  return parts;
}

function table(scene) {
  if (!scene.margins) return [row(scene.table, scene.table.length > 12 ? "crowded" : "")];
  return scene.margins.map((margin, seat) =>
    make(
      "div",
      "result",
      make("span", "name", scene.seats[seat].name),
      make("b", tone(margin), `${margin > 0 ? "+" : ""}${figure(margin)}`),
    ),
  );
}

function turns(scene) {
  const laid = ({ card, taken }) => {
    const cards = row([card, ...taken], "", "small");
    const outcome = card === scene.pending ? "takes ?" : taken.length ? "+" : "stays";
    cards.firstChild.after(smallPrint(outcome));
    return cards;
  };
  const name = (seat) => make("span", "name small-print", scene.seats[seat].name);
  return [
    make("div", "turn", smallPrint("PLAYED"), smallPrint("FLIPPED")),
    ...scene.turns.map((turn) => make("div", "turn", name(turn.seat), ...turn.moves.map(laid))),
  ];
}

function preferences({ opinion, chosen }) {
  if (!opinion) return [];
  const line = ([card, label, share]) =>
    make(
      "div",
      card === opinion.best ? "preference best" : "preference",
      make("span", isRed(card) ? "bad" : "", rank(card), suit(card)),
      bar(share),
      make("span", "figure", label),
      smallPrint(card === chosen ? "chosen" : ""),
    );
  return [make("p", "", opinion.verdict), ...opinion.cards.map(line)];
}

function show(index) {
  moveButtons[at].removeAttribute("aria-current");
  at = Math.min(Math.max(index, 0), frames.length - 1);
  const frame = frames[at];
  const { scene } = frame;
  const seats = scene.seats.map((_, place) => ((scene.viewer ?? 0) + place) % scene.seats.length);
  const [own, ...others] = seats.map((seat) => seatPanel(scene, seat));
  byId("own").replaceChildren(own);
  byId("others").replaceChildren(...others);
  byId("stock").replaceChildren(...stock(scene));
  byId("table").replaceChildren(...table(scene));
  byId("turns").replaceChildren(...turns(scene));
  byId("opinion")?.replaceChildren(...preferences(frame));
  byId("title").textContent = scene.title;
  byId("caption").textContent = frame.caption;
  byId("caption").classList.toggle("costly", frame.costly);
  byId("slider").value = at;
  byId("back").disabled = at === 0;
  byId("next").disabled = at === frames.length - 1;
  moveButtons[at].setAttribute("aria-current", "step");
  byId("moves").scrollTop = moveButtons[at].offsetTop - byId("moves").clientHeight / 2;
}

function nextCostly() {
  const marked = frames.flatMap((frame, index) => (frame.costly ? [index] : []));
  return marked.find((index) => index > at) ?? marked[0] ?? at;
}

const moveButtons = frames.map((frame, index) => {
  const button = make("button", frame.costly ? "costly" : "", frame.caption);
  button.addEventListener("click", () => show(index));
  byId("moves").append(make("li", "", button));
  return button;
});

const KEYS = {
  arrowright: () => at + 1,
  arrowleft: () => at - 1,
  home: () => 0,
  end: () => frames.length - 1,
  c: nextCostly,
};
document.addEventListener("keydown", (event) => {
  const destination = KEYS[event.key.toLowerCase()];
  if (!destination || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault(); // The slider, when it has the focus, would take a second step.
  show(destination());
});
byId("back").addEventListener("click", () => show(at - 1));
byId("next").addEventListener("click", () => show(at + 1));
byId("slider").addEventListener("input", (event) => show(Number(event.target.value)));
show(0);
