// Return the number of graph drawings on the page, and their overlaps and clipped elements.
() => {
  const faults = [];
  let drawings = 0;
  for (const box of document.querySelectorAll(".names:not(:checked)")) box.click();
  for (const svg of document.querySelectorAll("svg.graph, svg.tree")) {
    const frame = svg.getBoundingClientRect();
    if (!frame.width) continue;
    drawings += svg.matches(".graph");
    const scale = frame.width / svg.viewBox.baseVal.width;
    // Exclude a caption's outline stroke from its bounding box.
    for (const text of svg.querySelectorAll(".caption")) text.style.stroke = "none";
    const elements = [...svg.querySelectorAll(".caption:not(.label-only), .disc")];
    const boxes = elements.map(element => element.getBoundingClientRect());
    const getName = element => element.textContent || element.parentNode.textContent.trim();
    boxes.forEach((a, i) => {
      if (a.left < frame.left || a.right > frame.right || a.top < frame.top || a.bottom > frame.bottom)
        faults.push(`${getName(elements[i])} is cut off`);
      boxes.slice(0, i).forEach((b, j) => {
        const overlapX = Math.min(a.right, b.right) - Math.max(a.left, b.left);
        const overlapY = Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top);
        if (Math.min(overlapX, overlapY) > scale) faults.push(`${getName(elements[i])} covers ${getName(elements[j])}`);
      });
    });
    const nodes = [...svg.querySelectorAll(".node")].map(node => node.transform.baseVal[0].matrix);
    const radius = svg.querySelector(".disc")?.height.baseVal.value / 2;
    for (const edge of nodes.length ? svg.querySelectorAll(".edge") : []) {
      edge.style.strokeWidth = 2 * radius + 2;
      edge.style.strokeDasharray = "none";
      const touched = nodes.filter(matrix => edge.isPointInStroke(new DOMPoint(matrix.e, matrix.f)));
      if (touched.length > (edge.tagName === "circle" ? 1 : 2))
        faults.push(`the edge ${edge.parentNode.dataset.ends} passes under a node`);
    }
  }
  return { drawings, faults };
}
