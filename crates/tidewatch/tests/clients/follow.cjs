// Prints each row of a subscription as its event arrives.
const { Client, Query } = require("pg");

const client = new Client();
client.connect();
client.query(new Query(`SUBSCRIBE ${process.argv[2]}`)).on("row", ({ _op, _changed, id, qty }) => {
  console.log(JSON.stringify([_op, _changed, id, qty]));
});
