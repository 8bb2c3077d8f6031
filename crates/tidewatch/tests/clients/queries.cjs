// Prints what node-postgres makes of parameters, prepared statements, transactions and errors.
const { Client } = require("pg");

async function main() {
  const client = new Client();
  await client.connect();
  const show = async (...query) => {
    const { command, rowCount, rows } = await client.query(...query);
    console.log(command, rowCount, JSON.stringify(rows));
  };

  await show("SELECT * FROM traders WHERE name = ANY ($1) ORDER BY id", [["ann", "bob"]]);
  await show("INSERT INTO traders (name, tags, profile) VALUES ($1, $2, $3) RETURNING *", ["cy", ["x"], { a: 1 }]);
  for (const qty of [1, 500]) {
    await show({ name: "by size", text: "SELECT * FROM orders WHERE qty > $1", values: [qty] });
  }
  await show("BEGIN");
  await show("UPDATE orders SET placed = $1 RETURNING placed", [new Date(0)]);
  await show("UPDATE orders SET qty = 0").catch(({ code, message }) => console.log(code, message));
  await show("ROLLBACK");
  await client.end();
}

main();
