import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.Stream;

/**
 * Keeps a query's result current, and calls back for each row that changes.
 *
 * <pre>
 * java -cp /usr/share/java/postgresql.jar LiveResult.java \
 *     'jdbc:postgresql://127.0.0.1:7432/tidewatch?user=admin' 'SELECT id, qty FROM orders'
 * </pre>
 *
 * The password is read from PGPASSWORD.
 */
public final class LiveResult {
    /** A row that entered the result has a null {@code oldRow}, and one that left it a null {@code newRow}. */
    public record Change(List<String> oldRow, List<String> newRow, List<String> columns) {}

    /** The query's own columns follow _commit, _op and _changed. */
    private static final int FIRST_COLUMN = 4;

    /** A result may have a row twice. */
    private final Map<List<String>, Integer> copies = new HashMap<>();

    /** The rows as of the last commit, in no order. */
    public Stream<List<String>> rows() {
        return copies.entrySet().stream().flatMap(each -> Stream.generate(each::getKey).limit(each.getValue()));
    }

    /** Runs until the connection fails. The first call back has the whole result, as new rows. */
    public void follow(Connection connection, String query, Consumer<List<Change>> onCommit) throws SQLException {
        // Without both of these, the driver waits for the end of a result that has none.
        connection.setAutoCommit(false);
        try (Statement statement = connection.createStatement()) {
            statement.setFetchSize(1);
            ResultSet messages = statement.executeQuery("SUBSCRIBE " + query);
            List<Change> pending = new ArrayList<>();
            List<String> old = null;
            while (messages.next()) {
                switch (messages.getString("_op")) {
                    case "snapshot", "insert" -> pending.add(new Change(null, row(messages), List.of()));
                    case "delete" -> pending.add(new Change(row(messages), null, List.of()));
                    case "old" -> old = row(messages);
                    case "update" -> {
                        String[] changed = (String[]) messages.getArray("_changed").getArray();
                        pending.add(new Change(old, row(messages), List.of(changed)));
                    }
                    case "ready", "commit" -> {
                        pending.forEach(this::apply);
                        onCommit.accept(pending);
                        pending = new ArrayList<>();
                    }
                }
            }
        }
    }

    private void apply(Change change) {
        if (change.oldRow() != null) {
            copies.computeIfPresent(change.oldRow(), (row, count) -> count == 1 ? null : count - 1);
        }
        if (change.newRow() != null) {
            copies.merge(change.newRow(), 1, Integer::sum);
        }
    }

    private static List<String> row(ResultSet message) throws SQLException {
        List<String> row = new ArrayList<>();
        for (int column = FIRST_COLUMN; column <= message.getMetaData().getColumnCount(); column++) {
            row.add(message.getString(column));
        }
        return row;
    }

    private static String text(List<String> row) {
        return row == null ? "nothing" : String.join(" ", row);
    }

    public static void main(String[] args) throws SQLException {
        LiveResult result = new LiveResult();
        try (Connection connection = DriverManager.getConnection(args[0], null, System.getenv("PGPASSWORD"))) {
            result.follow(connection, args[1], changes -> {
                for (Change change : changes) {
                    System.out.println(text(change.oldRow()) + " -> " + text(change.newRow()) + " " + change.columns());
                }
                System.out.println("now: " + String.join(", ", result.rows().map(LiveResult::text).sorted().toList()));
            });
        }
    }
}
