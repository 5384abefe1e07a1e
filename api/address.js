// Keeps a page's view in its address, so that a link, a reload and Back all lead to that view.

// Browsers ignore or refuse a page that changes its address some ten times a second for long.
const ADDRESS_INTERVAL = 150, ADDRESS_BURST = 25;

class Address {
  #free = -Infinity;
  #timer = 0;
  #isJump = false;

  /** `describe` gives the view as fields, and `restore` shows the view that such fields give. */
  constructor(describe, restore) {
    this.describe = describe;
    this.restore = restore;
    addEventListener("hashchange", () => this.open());
  }

  open() {
    clearTimeout(this.#timer);
    this.#isJump = false;
    this.restore(new URLSearchParams(location.hash.slice(1)));
  }

  /** Makes the next change one that Back undoes. Small steps only replace the address. */
  jump() {
    this.#isJump = true;
  }

  save() {
    clearTimeout(this.#timer);
    const hash = this.#hash(), now = performance.now();
    if (hash !== location.hash) {
      this.#free = Math.max(this.#free, now - ADDRESS_BURST * ADDRESS_INTERVAL);
      if (this.#free > now) return void (this.#timer = setTimeout(() => this.save(), this.#free - now));
      this.#free += ADDRESS_INTERVAL;
      history[this.#isJump ? "pushState" : "replaceState"](null, "", hash);
    }
    this.#isJump = false;
  }

  /** A field that is true stands alone, and one that is false, empty or missing is left out. */
  #hash() {
    const encoded = (value) => new URLSearchParams({ "": value }).toString().replace(/%2C/g, ",").replace(/%3A/g, ":");
    const fields = Object.entries(this.describe()).filter(([, value]) => value || value === 0);
    return `#${fields.map(([name, value]) => (value === true ? name : name + encoded(value))).join("&")}`;
  }
}
