import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.regex.Pattern;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableDescriptor;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.api.TablePipeline;

/**
 * Runs queries on Flink, in this process, and prints each job's name and net runtime in milliseconds.
 *
 * <p>The arguments are a file of definitions, and then a name and a query for each job.
 */
public class Peer {
    static final Map<String, String> SETTINGS = Map.ofEntries(
            Map.entry("execution.runtime-mode", "streaming"),
            Map.entry("parallelism.default", "2"),
            Map.entry("state.backend.type", "hashmap"),
            Map.entry("restart-strategy.type", "none"),
            Map.entry("pipeline.object-reuse", "true"),
            Map.entry("taskmanager.memory.managed.size", "1g"),
            Map.entry("table.local-time-zone", "UTC"),
            Map.entry("jobmanager.bind-host", "127.0.0.1"),
            Map.entry("taskmanager.bind-host", "127.0.0.1"),
            Map.entry("taskmanager.host", "127.0.0.1"),
            Map.entry("rest.bind-address", "127.0.0.1"),
            Map.entry("rest.address", "127.0.0.1"),
            Map.entry("rest.bind-port", "0"));

    static final Map<String, String> MINI_BATCH = Map.of(
            "table.exec.mini-batch.enabled", "true",
            "table.exec.mini-batch.allow-latency", "2 s",
            "table.exec.mini-batch.size", "50000");

    /** The operators that mini-batch changes. Those of windows are not among them. */
    static final Pattern CAN_BATCH = Pattern.compile("\\b(GroupAggregate|Join|Rank|Deduplicate)\\(");

    public static void main(String[] arguments) throws Exception {
        String definitions = Files.readString(Path.of(arguments[0]));
        // The first job would otherwise pay for loading and compiling Flink itself.
        run(plan(definitions, arguments[2], Map.of()));
        for (int at = 1; at < arguments.length; at += 2) {
            String name = arguments[at], query = arguments[at + 1];
            System.out.println(name + " " + run(plan(definitions, query, Map.of())));
            if (CAN_BATCH.matcher(plan(definitions, query, Map.of()).explain()).find()) {
                System.out.println(name + " " + run(plan(definitions, query, MINI_BATCH)) + " with mini-batch");
            }
        }
        System.exit(0);
    }

    static TablePipeline plan(String definitions, String query, Map<String, String> tuning) {
        Configuration configuration = Configuration.fromMap(SETTINGS);
        tuning.forEach(configuration::setString);
        TableEnvironment tables = TableEnvironment.create(configuration);
        for (String definition : definitions.strip().split(";")) {
            tables.executeSql(definition);
        }
        return tables.sqlQuery(query).insertInto(TableDescriptor.forConnector("blackhole").build());
    }

    static long run(TablePipeline job) throws Exception {
        // No job pays for collecting the state of the one before.
        System.gc();
        return job.execute().getJobClient().orElseThrow().getJobExecutionResult().get().getNetRuntime();
    }
}
