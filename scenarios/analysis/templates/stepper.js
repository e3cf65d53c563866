// The page already holds every row and arrow. This only chooses which of them are shown.
const stepper = document.getElementById("stepper");
if (stepper) {
  const [party, round, back, next, position, seen] =
    ["party", "round", "back", "next", "position", "seen"].map((id) => document.getElementById(id));

  const checkboxes = [...stepper.querySelectorAll("#coalition input")];

  const updateStepper = () => {
    const currentRound = round.valueAsNumber;
    const showsAllLinks = party.value === "wire";
    for (const box of checkboxes) box.disabled = showsAllLinks || box.value === party.value;
    const members = checkboxes.filter((box) => box.checked && !box.disabled);
    const coalition = new Set([party.value, ...members.map((box) => box.value)]);
    seen.classList.toggle("coalition", coalition.size > 1);
    for (const row of seen.querySelectorAll("tbody tr")) {
      row.hidden = !coalition.has(row.dataset.party) || Number(row.dataset.round) > currentRound;
      row.classList.toggle("now", Number(row.dataset.round) === currentRound);
    }
    for (const arrow of stepper.querySelectorAll(".arrow")) {
      const { sender, receiver, round: sent } = arrow.dataset;
      const isSeen = showsAllLinks || coalition.has(sender) || coalition.has(receiver);
      arrow.classList.toggle("now", isSeen && Number(sent) === currentRound);
      arrow.classList.toggle("in", coalition.has(receiver));
    }
    for (const node of stepper.querySelectorAll(".node")) {
      node.classList.toggle("chosen", coalition.has(node.dataset.party));
    }
    position.value = `Round ${currentRound} of ${round.max}`;
    back.disabled = currentRound === 0;
    next.disabled = currentRound === Number(round.max);
    seen.scrollTop = seen.scrollHeight;
  };

  back.addEventListener("click", () => { round.stepDown(); updateStepper(); });
  next.addEventListener("click", () => { round.stepUp(); updateStepper(); });
  round.addEventListener("input", updateStepper);
  stepper.addEventListener("change", updateStepper);
  updateStepper();
}
