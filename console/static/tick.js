// A browser slows the timers of a hidden page to one a minute, but not those of its workers.
setInterval(() => postMessage(null), 1000);
