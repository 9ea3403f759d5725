// Cards as elements and as words. A card is its name, such as "TH".

const SYMBOLS = { C: "♣", D: "♦", H: "♥", S: "♠" };
const SUIT_WORDS = { C: "clubs", D: "diamonds", H: "hearts", S: "spades" };
const RANK_WORDS = { A: "ace", T: "10", J: "jack", Q: "queen", K: "king" };

// For each rank, the heights of the pips in the two side columns and in the middle one.
const PIPS = {
  2: [[], [0, 100]],
  3: [[], [0, 50, 100]],
  4: [[0, 100], []],
  5: [[0, 100], [50]],
  6: [[0, 50, 100], []],
  7: [[0, 50, 100], [25]],
  8: [[0, 50, 100], [25, 75]],
  9: [[0, 33, 67, 100], [50]],
  T: [[0, 33, 67, 100], [17, 83]],
};

export const byId = (id) => document.getElementById(id);
export const face = ([rank, suit]) => rank.replace("T", "10") + SYMBOLS[suit];
export const spoken = ([rank, suit]) => `${RANK_WORDS[rank] ?? rank} of ${SUIT_WORDS[suit]}`;
export const figure = (number) => String(Math.round(number * 10) / 10);

/** Strings among the children stay text. */
export function element(tag, className = "", ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

/** Text with the cards in it, such as 10♥, shown as chips. */
export function withChips(text) {
  return text.split(/((?:10|[2-9AJQK])[♣♦♥♠])/).map((part, index) => {
    if (index % 2 === 0) return part;
    // The selector keeps phones from drawing the suit as an emoji.
    return element("span", /[♦♥]/.test(part) ? "chip red" : "chip", `${part}\ufe0e`);
  });
}

export const cardBack = () => element("div", "card back");

export function cardFront(name, value) {
  const [rank, suit] = name;
  const card = element("div", "card", element("span", "rank", rank.replace("T", "10")));
  card.classList.toggle("red", "DH".includes(suit));
  if (rank in PIPS) card.append(pips(rank, suit));
  if ("JQK".includes(rank)) {
    card.classList.add("court");
    card.append(shape(rank, "crown"));
  }
  card.append(shape(suit, "emblem"));
  if (value) card.append(element("span", "value", value));
  card.dataset.card = name;
  card.dataset.label = spoken(name) + (value ? `, ${value} points` : "");
  card.setAttribute("role", "img");
  card.setAttribute("aria-label", card.dataset.label);
  return card;
}

function pips(rank, suit) {
  const [sides, middle] = PIPS[rank];
  const places = [...sides.flatMap((y) => [[0, y], [100, y]]), ...middle.map((y) => [50, y])];
  const drawn = places.map(([x, y]) => {
    const pip = shape(suit, y > 50 ? "turned" : "");
    Object.assign(pip.style, { left: `${x}%`, top: `${y}%` });
    return pip;
  });
  return element("div", "pips", ...drawn);
}

function shape(id, className) {
  const [svg, use] = ["svg", "use"].map((tag) =>
    document.createElementNS(byId("shapes").namespaceURI, tag),
  );
  use.setAttribute("href", `#${id}`);
  svg.setAttribute("class", className);
  svg.append(use);
  return svg;
}
