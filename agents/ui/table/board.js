// Drawing a scene. Each card keeps its element, and flies from where it was to where it is.

import { byId, cardBack, cardFront, element, face, figure, withChips } from "./cards.js";

const stillness = matchMedia("(prefers-reduced-motion: reduce)");
const cards = new Map();
let seats = [];

export const cardElement = (name) => cards.get(name);

/** Clear the table for a deal. */
export function setTable(state, handSize) {
  cards.clear();
  seats.forEach((seat) => seat.remove());
  seats = state.names.map((name) => {
    const seat = byId("seat").content.firstElementChild.cloneNode(true);
    seat.querySelector(".name bdi").textContent = name;
    seat.querySelector(".par").textContent = `/ par ${figure(state.par)}`;
    return seat;
  });
  byId("own").prepend(seats[0]);
  byId("opponents").append(...seats.slice(1));
  byId("felt").style.setProperty("--opponents", `${seats.length - 1}fr`);
  byId("hand").classList.toggle("long", handSize > 6);
  fitCards(byId("hand"), handSize);
}

/** Give the cards in `box` the largest width at which `count` fit, in any number of rows. */
function fitCards(box, count) {
  const share = (length, parts, gap) => `(${length} - ${parts - 1} * var(${gap})) / ${parts}`;
  const widths = Array.from({ length: Math.max(count, 1) }, (_, row) => {
    const across = share("100cqw", Math.ceil(count / (row + 1)) || 1, "--column-gap");
    return `min(${across}, ${share("100cqh", row + 1, "--row-gap")} / 1.4)`;
  });
  // The browser works it out again whenever the box changes. Rounding must not cause a new row.
  box.style.setProperty("--card", `min(var(--largest-card), max(${widths.join(", ")}) - 0.1px)`);
}

export function drawScene(state, scene, milliseconds) {
  const before = new Map([...cards].map(([name, card]) => [name, card.getBoundingClientRect()]));
  const { move } = scene;
  if (move && !before.has(move.card)) {
    const backs = seats[move.seat].querySelector(".backs");
    const source = move.flipped ? byId("stock") : (backs.lastElementChild ?? backs);
    before.set(move.card, source.getBoundingClientRect());
  }
  for (const card of cards.values()) card.getAnimations().forEach((flight) => flight.finish());
  place(state, scene);
  if (!milliseconds || stillness.matches) return;
  for (const [name, card] of cards) {
    const from = before.get(name) ?? byId("stock").getBoundingClientRect();
    fly(card, from, milliseconds, name === move?.card || move?.taken.includes(name));
  }
}

function place(state, scene) {
  const card = (name) => {
    if (!cards.has(name)) cards.set(name, cardFront(name, state.values[name]));
    cards.get(name).classList.toggle("target", scene.targets.includes(name));
    return cards.get(name);
  };
  const slot = (name) => {
    const covering = name === scene.onto ? [card(scene.move.card)] : [];
    return element("div", "slot", card(name), ...covering);
  };
  byId("hand").replaceChildren(...scene.hand.map(card));
  byId("table").replaceChildren(...scene.table.map(slot));
  byId("middle").style.setProperty("--cards", scene.table.length);
  fitCards(byId("table"), scene.table.length);
  byId("spot").replaceChildren(...(scene.spot ? [card(scene.spot)] : []));
  byId("stock").replaceChildren(...(scene.stock ? [cardBack()] : []));
  byId("stock-size").textContent = `Stock ${scene.stock}`;
  seats.forEach((seat, number) => {
    const points = scene.points[number];
    seat.querySelector(".pile").replaceChildren(...scene.piles[number].map(card));
    const button = seat.querySelector("button");
    button.title = `${state.names[number]}: ${scene.piles[number].length} cards taken`;
    button.setAttribute("aria-label", `${button.title}. Show the piles.`);
    // A replay may know the other hands too.
    const held = scene.held?.[number];
    const backs = Array.from({ length: held ? 0 : scene.handSizes[number] }, cardBack);
    seat.querySelector(".held").replaceChildren(...(held ? chipsOf(held) : []));
    seat.querySelector(".backs").replaceChildren(...backs);
    seat.querySelector(".points").textContent = points;
    seat.querySelector(".bar > div").style.width = `${Math.max(points / state.par, 0) * 100}%`;
    seat.classList.toggle("above-par", points > state.par);
  });
  markMover(scene.move?.seat);
}

export const chipsOf = (names) => withChips(names.map(face).join(" "));

/** Put a figure under each of some cards, and light up the best. */
export function labelCards(labels, best) {
  for (const [name, card] of cards) {
    if (name in labels) card.dataset.cost = labels[name];
    else delete card.dataset.cost;
    card.classList.toggle("advised", name === best);
  }
}

/** `kind` is "problem", "waiting" or nothing. The elements of `more` follow the text. */
export function say(text, kind = "", ...more) {
  byId("status").replaceChildren(element("p", "", ...withChips(text), ...more));
  byId("status").className = kind;
  byId("status").scrollTop = 0;
}

export function markMover(mover) {
  seats.forEach((seat, number) => seat.classList.toggle("moving", number === mover));
}

function fly(card, from, duration, onTop) {
  const to = card.getBoundingClientRect();
  const dx = from.x + from.width / 2 - to.x - to.width / 2;
  const dy = from.y + from.height / 2 - to.y - to.height / 2;
  if (Math.hypot(dx, dy) < 1) return;
  const { translate, rotate } = getComputedStyle(card);
  const [x = "0px", y = "0px"] = translate === "none" ? [] : translate.split(" ");
  const zIndex = onTop ? 10 : "auto";
  const start = { translate: `calc(${x} + ${dx}px) calc(${y} + ${dy}px)`, rotate: "0deg" };
  card.animate(
    [
      { ...start, scale: from.width / to.width, zIndex },
      { translate: `${x} ${y}`, rotate, scale: 1, zIndex },
    ],
    { duration, easing: "cubic-bezier(0.3, 0.1, 0.2, 1)" },
  );
}
