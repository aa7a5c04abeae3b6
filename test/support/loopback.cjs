// Preloaded into the Functions Framework's own command, which has no option for the address and would take them all.
const { Server } = require('node:net');

const { listen } = Server.prototype;
Server.prototype.listen = function (port, ready) {
  return listen.call(this, Number(port), '127.0.0.1', () => {
    ready();
    process.send({ port: this.address().port });
  });
};
process.on('message', () => process.send(process.resourceUsage()));
process.on('disconnect', () => process.exit());
