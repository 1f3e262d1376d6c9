// Preloaded into the reference server, which would listen on every interface and does not log what it receives.
const fs = require("node:fs");
const http = require("node:http");
const path = require("node:path");

const file = (name) => path.join(process.env.Test_Folder, name);
const record = (chunk) => fs.appendFileSync(file("journal"), chunk + "\n");
const tap = (stream) => {
  const push = stream.push;
  stream.push = (chunk, ...rest) => (chunk && record(chunk), push.call(stream, chunk, ...rest));
};

fs.writeFileSync(file("pid"), String(process.pid));
tap(process.stdin);

const listen = http.Server.prototype.listen;
http.Server.prototype.listen = function (port) {
  this.prependListener("request", tap);
  return listen.call(this, Number(port), "127.0.0.1", () => fs.writeFileSync(file("port"), String(this.address().port)));
};
