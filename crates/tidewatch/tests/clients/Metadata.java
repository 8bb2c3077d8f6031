import java.math.BigDecimal;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.OffsetDateTime;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Set;

/** Prints what the JDBC driver finds in a database, and what it makes of batches. */
public final class Metadata {
    private static final Set<String> TYPES = Set.of("int4", "numeric", "varchar", "timestamptz", "_text", "jsonb");

    public static void main(String[] args) throws SQLException {
        try (Connection connection = DriverManager.getConnection(args[0], null, System.getenv("PGPASSWORD"))) {
            describeDatabase(connection.getMetaData());
            describeResult(connection);
            runBatch(connection);
        }
    }

    private static void describeDatabase(DatabaseMetaData database) throws SQLException {
        System.out.println(database.getDatabaseMajorVersion() + " " + database.getMaxColumnNameLength());
        rows(database.getSchemas()).stream().filter(row -> !row.contains("tidewatch")).forEach(System.out::println);
        rows(database.getTypeInfo()).stream().filter(row -> TYPES.contains(row.get(0))).map(List::toString).sorted()
                .forEach(System.out::println);
        for (String schema : List.of("public", "sales")) {
            print(database.getTables(null, schema, "%", null));
            print(database.getColumns(null, schema, "%", "%"));
            print(database.getProcedures(null, schema, "%"));
            for (List<String> table : rows(database.getTables(null, schema, "%", new String[] {"TABLE"}))) {
                print(database.getPrimaryKeys(null, schema, table.get(2)));
                print(database.getImportedKeys(null, schema, table.get(2)));
                print(database.getExportedKeys(null, schema, table.get(2)));
                print(database.getBestRowIdentifier(null, schema, table.get(2), 0, false));
                // What follows the order of a column is statistics.
                rows(database.getIndexInfo(null, schema, table.get(2), false, true))
                        .forEach(row -> System.out.println(row.subList(0, 10)));
            }
        }
    }

    private static void describeResult(Connection connection) throws SQLException {
        String sql = "SELECT o.*, t.name AS who, t.id, t.tags, qty + 1 FROM orders o JOIN traders t ON t.id = o.trader";
        try (Statement statement = connection.createStatement(); ResultSet result = statement.executeQuery(sql)) {
            ResultSetMetaData columns = result.getMetaData();
            for (int at = 1; at <= columns.getColumnCount(); at++) {
                System.out.println(List.of(columns.getColumnLabel(at), columns.getTableName(at),
                        columns.getColumnTypeName(at), columns.getColumnClassName(at), columns.getPrecision(at),
                        columns.getScale(at), columns.isNullable(at), columns.isAutoIncrement(at)));
            }
            print(result);
        }
    }

    private static void runBatch(Connection connection) throws SQLException {
        connection.setAutoCommit(false);
        String sql = "INSERT INTO orders (trader, symbol, qty, price, placed) VALUES (?, ?, ?, ?, ?)";
        try (PreparedStatement insert = connection.prepareStatement(sql, Statement.RETURN_GENERATED_KEYS)) {
            for (int qty = 1; qty <= 8; qty++) {
                insert.setInt(1, 2);
                insert.setString(2, "INIT");
                insert.setLong(3, qty);
                insert.setBigDecimal(4, BigDecimal.valueOf(qty, 1));
                insert.setObject(5, OffsetDateTime.parse("2026-03-07T10:00:00+02:00").plusDays(qty));
                insert.addBatch();
            }
            System.out.println(Arrays.toString(insert.executeBatch()));
            print(insert.getGeneratedKeys());
        }
        connection.commit();
        // From the fifth use, the driver prepares a statement on the server and reads its rows in binary.
        try (PreparedStatement select = connection.prepareStatement("SELECT * FROM orders WHERE qty = ?")) {
            for (int qty = 1; qty <= 8; qty++) {
                select.setInt(1, qty);
                print(select.executeQuery());
            }
        }
    }

    private static void print(ResultSet result) throws SQLException {
        rows(result).forEach(System.out::println);
    }

    private static List<List<String>> rows(ResultSet result) throws SQLException {
        List<List<String>> rows = new ArrayList<>();
        while (result.next()) {
            List<String> row = new ArrayList<>();
            for (int at = 1; at <= result.getMetaData().getColumnCount(); at++) {
                row.add(result.getString(at));
            }
            rows.add(row);
        }
        return rows;
    }
}
