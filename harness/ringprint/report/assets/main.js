// Puts the page together.

startTheme();
const report = await loadReport();
const hasEvents = report.axis.times.length > 0;
const choose = (item) => guide?.choose(item);

document.querySelector("main").hidden = false;
document.body.classList.toggle("alone", report.sides.length === 1);
document.body.classList.toggle("has-story", Boolean(report.told));
document.body.classList.toggle("eventless", !hasEvents);
showSubject(report);
showVerdict(report, choose);
if (report.told) showStory(report.told, choose);
if (report.races) showRaces(report.races);
showTree(report);
showRuns(report);
const guide = hasEvents ? new Guide(report) : null;
