/** One process, so that the inputs are made and the browser is started once. */
import "./every_view.test.mjs";
import "./profile.test.mjs";
import "./hardware.test.mjs";
import "./schedule.test.mjs";
import "./names.test.mjs";
