import { type Child, fill, h } from "../dom";

const box = h("div", { className: "tooltip", role: "tooltip", hidden: true });

export function showTooltip(event: MouseEvent, ...content: Child[]): void {
  const gap = 14;
  document.body.append(fill(box, content));
  box.hidden = false;
  const left = Math.max(0, Math.min(event.clientX + gap, innerWidth - box.offsetWidth - gap));
  const fitsBelow = event.clientY + gap + box.offsetHeight < innerHeight;
  box.style.translate = `${left}px ${event.clientY + (fitsBelow ? gap : -gap - box.offsetHeight)}px`;
}

export function hideTooltip(): void {
  box.hidden = true;
}
