/** Zooming and searching in the flame graph that src/render/svg.c writes. Each frame is a nested <svg>. */

const frames = [...document.querySelectorAll<SVGSVGElement>("#frames > svg")].map((element) => ({
  element,
  name: element.firstChild?.textContent?.replace(/ \([^(]*$/, "") ?? "",
  left: Number.parseFloat(element.getAttribute("x") ?? ""),
  width: Number.parseFloat(element.getAttribute("width") ?? ""),
}));

function zoom(left: number, width: number): void {
  const slack = 2e-4;
  for (const frame of frames) {
    const from = Math.max(frame.left, left);
    const overlap = Math.min(frame.left + frame.width, left + width) - from;
    frame.element.style.display = overlap > slack ? "" : "none";
    frame.element.style.opacity = frame.width > width + slack ? "0.5" : "";
    frame.element.setAttribute("x", `${(100 * (from - left)) / width}%`);
    frame.element.setAttribute("width", `${(100 * Math.max(overlap, 0)) / width}%`);
    frame.element.classList.toggle("narrow", overlap / width < 0.015);
  }
}

function search(): void {
  const wanted = prompt("Search for")?.toLowerCase();
  let [share, covered] = [0, 0];
  for (const frame of frames) {
    const isMatch = Boolean(wanted) && frame.name.toLowerCase().includes(wanted ?? "");
    frame.element.classList.toggle("dim", Boolean(wanted) && !isMatch);
    if (isMatch && frame.left + frame.width / 2 > covered) {
      share += frame.width;
      covered = frame.left + frame.width;
    }
  }
  searchLabel.textContent = wanted ? `${share.toFixed(1)}% matched` : "Search";
}

const searchLabel = document.getElementById("search") as Element;
searchLabel.addEventListener("click", search);
for (const frame of frames) frame.element.addEventListener("click", () => zoom(frame.left, frame.width));
