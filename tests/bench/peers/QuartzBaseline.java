import java.sql.*;
import java.util.*;
import java.util.Date;
import java.util.concurrent.*;
import java.util.concurrent.atomic.AtomicInteger;
import org.quartz.*;
import org.quartz.impl.StdSchedulerFactory;

/** Runs one workload on clustered Java Quartz and prints one JSON line. */
public class QuartzBaseline {
  static final Queue<Long> lateness = new ConcurrentLinkedQueue<>();
  static final Set<String> seen = ConcurrentHashMap.newKeySet();
  static volatile CountDownLatch pending = new CountDownLatch(0);
  static String url;

  public static class Noop implements Job {
    public void execute(JobExecutionContext c) {
      lateness.add(System.currentTimeMillis() - c.getScheduledFireTime().getTime());
      if (seen.add(c.getTrigger().getKey().getName()))
        pending.countDown();
    }
  }

  static Scheduler node(int id, int batch) throws Exception {
    Properties p = new Properties();
    Map.of("scheduler.instanceName", "bench", "scheduler.instanceId", "node" + id,
           "scheduler.skipUpdateCheck", "true", "scheduler.batchTriggerAcquisitionMaxCount",
           "" + batch, "threadPool.threadCount", "" + Math.max(10, batch))
        .forEach((k, v) -> p.put("org.quartz." + k, v));
    Map.of("class", "org.quartz.impl.jdbcjobstore.JobStoreTX", "isClustered", "true",
           "driverDelegateClass", "org.quartz.impl.jdbcjobstore.PostgreSQLDelegate", "dataSource",
           "db" + id, "useProperties", "true", "misfireThreshold", "3600000",
           "acquireTriggersWithinLock", "" + (batch > 1))
        .forEach((k, v) -> p.put("org.quartz.jobStore." + k, v));
    Map.of("provider", "hikaricp", "driver", "org.postgresql.Driver", "URL", url, "maxConnections",
           "20")
        .forEach((k, v) -> p.put("org.quartz.dataSource.db" + id + "." + k, v));
    Scheduler s = new StdSchedulerFactory(p).getScheduler();
    org.quartz.impl.SchedulerRepository.getInstance().remove("bench");
    return s;
  }

  static JobDetail job(int i) {
    return JobBuilder.newJob(Noop.class)
        .withIdentity("job-" + i)
        .usingJobData("payload", "x".repeat(100))
        .build();
  }

  static Trigger trigger(int i, boolean cron) {
    TriggerBuilder<Trigger> t = TriggerBuilder.newTrigger()
                                    .withIdentity("trigger-" + i)
                                    .startAt(new Date(System.currentTimeMillis() + 86_400_000L));
    return cron ? t.withSchedule(CronScheduleBuilder.cronSchedule("0 0 0 1 1 ?")).build()
                : t.build();
  }

  static long sql(String text) throws SQLException {
    try (Connection c = DriverManager.getConnection(url); Statement s = c.createStatement()) {
      if (!s.execute(text))
        return 0;
      ResultSet r = s.getResultSet();
      r.next();
      return r.getLong(1);
    }
  }

  public static void main(String[] args) throws Exception {
    Thread.setDefaultUncaughtExceptionHandler((thread, error) -> {
      error.printStackTrace();
      System.exit(1);
    });
    url = args[0];
    // Quartz fails when several threads create its lock rows at once.
    sql("INSERT INTO qrtz_locks VALUES ('bench', 'TRIGGER_ACCESS'), ('bench', 'STATE_ACCESS')");
    String workload = args[1];
    int count = Integer.parseInt(args[2]), nodes = Integer.parseInt(args[3]);
    int batch = Integer.parseInt(args[4]);
    List<Scheduler> cluster = new ArrayList<>();
    for (int i = 0; i < nodes; i++) cluster.add(node(i, batch));
    String result =
        workload.equals("schedule") ? schedule(cluster, count) : fire(cluster, workload, count);
    System.out.printf(
        "{\"peer\":\"quartz %s\",\"workload\":\"%s\",\"count\":%d,\"nodes\":%d,\"batch\":%d,%s}%n",
        cluster.get(0).getMetaData().getVersion(), workload, count, nodes, batch, result);
    System.exit(0);
  }

  static String schedule(List<Scheduler> cluster, int count) throws Exception {
    AtomicInteger next = new AtomicInteger();
    Callable<Void> caller = () -> {
      for (int i; (i = next.getAndIncrement()) < count;)
        cluster.get(i % cluster.size()).scheduleJob(job(i), trigger(i, false));
      return null;
    };
    long start = System.nanoTime();
    for (Future<Void> f :
        Executors.newFixedThreadPool(32).invokeAll(Collections.nCopies(32, caller)))
      f.get();
    return String.format("\"per_second\":%.0f", count * 1e9 / (System.nanoTime() - start));
  }

  static String fire(List<Scheduler> cluster, String workload, int count) throws Exception {
    Map<JobDetail, Set<? extends Trigger>> jobs = new HashMap<>();
    for (int i = 0; i < count; i++) {
      jobs.put(job(i), Set.of(trigger(i, workload.equals("cron-burst"))));
      if (jobs.size() == 250 || i == count - 1) {
        cluster.get(0).scheduleJobs(jobs, false);
        jobs.clear();
        if (i < 1000)
          sql("ANALYZE");
      }
    }
    long due = System.currentTimeMillis() + 4000 + count / 10;
    int spacing = workload.equals("steady") ? 10 : 0;
    sql("UPDATE qrtz_triggers SET (next_fire_time, start_time) = (SELECT t, t FROM (SELECT " + due
        + " + " + spacing + " * substr(trigger_name, 9)::bigint AS t) x)");
    sql("VACUUM ANALYZE");
    pending = new CountDownLatch(count);
    for (Scheduler s : cluster) s.start();
    if (!pending.await(9, TimeUnit.MINUTES))
      throw new TimeoutException(pending.getCount() + " never fired");
    while (sql("SELECT count(*) FROM qrtz_fired_triggers") > 0) Thread.sleep(20);
    double seconds = (System.currentTimeMillis() - due) / 1000.0;
    long[] late = lateness.stream().mapToLong(x -> x).sorted().toArray();
    return String.format(
        "\"per_second\":%.0f,\"late_p50_ms\":%d,\"late_p99_ms\":%d,\"duplicates\":%d",
        count / seconds, late[late.length / 2], late[late.length * 99 / 100], late.length - count);
  }
}
