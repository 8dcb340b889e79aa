"use strict";

// Each move's data-changes lists [instance, card, box, value, absent afterwards].
class Stepper {
  constructor(root) {
    this.root = root;
    this.moves = [...root.querySelectorAll(".moves > li")];
    this.changes = this.moves.map((move) => JSON.parse(move.dataset.changes));
    this.cards = [...root.querySelectorAll(".card")];
    this.moves.forEach((move, number) => move.addEventListener("click", () => this.go(number)));
    for (const button of root.querySelectorAll("[data-step]")) {
      button.addEventListener("click", () => this.step(Number(button.dataset.step)));
    }
    this.go(0);
  }

  step(by) {
    const wraps = this.at + by === this.moves.length && "loop" in this.root.dataset;
    this.go(wraps ? Number(this.root.dataset.loop) : this.at + by);
  }

  go(number) {
    this.at = Math.max(0, Math.min(number, this.moves.length - 1));
    const section = this.root.closest("section");
    for (const marked of section.querySelectorAll(".current, .lit")) marked.classList.remove("current", "lit", "moved");
    this.moves[this.at].classList.add("current");
    section.querySelector(`[data-move="${this.at}"]`)?.classList.add("current");
    this.root.querySelector("output").textContent = `Move ${this.at} of ${this.moves.length - 1}`;
    this.light();
    reveal(this.moves[this.at], this.moves[this.at].parentElement);
    reveal(this.root.querySelector(".card .moved"), this.root.querySelector(".cards"));
  }

  light() {
    const instances = new Map();
    this.changes.slice(0, this.at + 1).forEach((changes, number) => {
      for (const [who, card, box, value, absent] of changes) {
        if (absent && number < this.at) instances.delete(who);
        else instances.set(who, { card, box, value, moved: number > 0 && number === this.at });
      }
    });
    const overview = this.root.querySelector(".overview");
    overview.replaceChildren();
    for (const card of this.cards) card.querySelector("dl").replaceChildren();
    for (const [who, { card, box, value, moved }] of instances) {
      const marks = moved ? ["lit", "moved"] : ["lit"];
      if (box) this.cards[card].querySelector(`.${box}`).classList.add(...marks);
      this.cards[card].querySelector("dl").append(element("dt", who, marks), element("dd", value, marks));
      const chip = element("button", `${who}: ${value.split("(")[0]}`, moved ? ["chip", "moved"] : ["chip"]);
      chip.addEventListener("click", () => reveal(this.cards[card], this.cards[card].parentElement));
      overview.append(chip);
    }
  }
}

function element(name, textContent, classes) {
  return Object.assign(document.createElement(name), { textContent, className: classes.join(" ") });
}

// Scrolls only the pane, so that the page stays where the reader put it.
function reveal(target, pane) {
  if (!target) return;
  const inner = target.getBoundingClientRect(), outer = pane.getBoundingClientRect();
  if (inner.top < outer.top || inner.bottom > outer.bottom) {
    pane.scrollTop += inner.top - outer.top - Math.max(0, outer.height - inner.height) / 2;
  }
}

const steppers = [...document.querySelectorAll(".stepper")].map((root) => new Stepper(root));

// The keys go to the stepper that is most in view.
function nearest() {
  const shown = ({ root }) => {
    const { top, bottom } = root.getBoundingClientRect();
    const pixels = Math.min(bottom, innerHeight) - Math.max(top, 0);
    return pixels > 0 && root.contains(document.activeElement) ? Infinity : pixels;
  };
  const stepper = steppers.reduce((best, other) => (shown(other) > shown(best) ? other : best));
  return [stepper, shown(stepper) > 0];
}

document.addEventListener("keydown", (event) => {
  if (!steppers.length || event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return;
  const [stepper, inView] = nearest();
  const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (by) stepper.step(by);
  else if (inView && (event.key === "Home" || event.key === "End")) stepper.go(event.key === "Home" ? 0 : Infinity);
  else return;
  event.preventDefault();
  stepper.root.scrollIntoView({ block: "nearest" });
});
