import java.io.IOException;
import java.io.InputStream;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.io.Serializable;
import java.lang.reflect.Proxy;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.DayOfWeek;
import java.time.LocalDate;
import java.util.*;
import java.util.stream.Collectors;
import org.quartz.*;
import org.quartz.impl.StdSchedulerFactory;
import org.quartz.impl.calendar.CronCalendar;
import org.quartz.impl.matchers.GroupMatcher;
import org.quartz.spi.OperableTrigger;
import org.quartz.utils.ConnectionProvider;

/**
 * A Java application with stock Quartz. Usage: QuartzApp URL NAME ROLE USE_PROPERTIES FILE
 *
 * <p>ROLE is `node`, `solo` for one that is not clustered, or `writer`, whose calls join its own
 * transactions. It runs each line that is added to FILE, with tabs between the words, and answers
 * "done N: RESULT".
 */
public class QuartzApp {
  static String url;
  static Connection transaction;
  static boolean holdTransaction;
  static boolean useProperties;
  static Scheduler scheduler;

  public static class Work implements Job {
    @Override
    public void execute(JobExecutionContext run) {
      System.out.printf("ran %s %d %s%n", run.getJobDetail().getKey().getName(),
          run.getScheduledFireTime().getTime(), describe(run.getMergedJobDataMap()));
    }
  }

  @DisallowConcurrentExecution
  public static class Alone extends Work {}

  record Customer(String account, List<String> tags) implements Serializable {}

  /** Writes itself without defaultWriteObject, as the format forbids and Java allows. */
  static class Unruly implements Serializable {
    private static final long serialVersionUID = 1;
    int count = 7;
    String name = "unruly";

    private void writeObject(ObjectOutputStream out) throws IOException {
      out.writeUTF(name + count);
    }

    private void readObject(ObjectInputStream in) throws IOException {
      name = in.readUTF();
    }

    @Override
    public String toString() {
      return name;
    }
  }

  /** Hands Quartz the application's open transaction, as Spring does. */
  public static class Joined implements ConnectionProvider {
    @Override
    public Connection getConnection() {
      return (Connection) Proxy.newProxyInstance(QuartzApp.class.getClassLoader(),
          new Class<?>[] {Connection.class},
          (self, method,
              args) -> method.getName().equals("close") ? null : method.invoke(transaction, args));
    }

    @Override
    public void initialize() {}

    @Override
    public void shutdown() {}
  }

  public static void main(String[] args) throws Exception {
    url = args[0];
    useProperties = Boolean.parseBoolean(args[3]);
    transaction = DriverManager.getConnection(url);
    transaction.setAutoCommit(false);
    createTables();
    scheduler = new StdSchedulerFactory(settings(args[1], args[2])).getScheduler();
    for (int done = 0;; Thread.sleep(10)) {
      String[] lines = Files.readString(Path.of(args[4])).split("\n", -1);
      for (; done < lines.length - 1; done++) {
        Object result;
        try {
          result = run(lines[done].split("\t"));
          if (!holdTransaction)
            transaction.commit();
        } catch (Exception error) {
          error.printStackTrace();
          transaction.rollback();
          result = "failed: " + error;
        }
        System.out.printf("done %d: %s%n", done, result);
        if (scheduler.isShutdown())
          System.exit(0);
      }
    }
  }

  static void createTables() throws IOException, SQLException {
    try (InputStream script =
             Scheduler.class.getResourceAsStream("impl/jdbcjobstore/tables_postgres.sql");
        Statement statement = transaction.createStatement()) {
      if (!statement.executeQuery("SELECT 1 FROM pg_tables WHERE tablename = 'qrtz_locks'")
              .next()) {
        statement.execute(new String(script.readAllBytes(), StandardCharsets.UTF_8));
      }
      transaction.commit();
    }
  }

  static Properties settings(String name, String role) {
    boolean writer = role.equals("writer");
    Map<String, String> values = new HashMap<>();
    values.put("scheduler.instanceName", name);
    if (!role.equals("solo"))
      values.put("scheduler.instanceId", "java-" + ProcessHandle.current().pid());
    values.put("scheduler.idleWaitTime", "1000");
    values.put("threadPool.threadCount", "4");
    values.put("jobStore.class", "org.quartz.impl.jdbcjobstore.JobStore" + (writer ? "CMT" : "TX"));
    values.put("jobStore.driverDelegateClass", "org.quartz.impl.jdbcjobstore.PostgreSQLDelegate");
    values.put("jobStore.isClustered", String.valueOf(!role.equals("solo")));
    values.put("jobStore.clusterCheckinInterval", "300");
    values.put("jobStore.useProperties", String.valueOf(useProperties));
    values.put("jobStore.dataSource", writer ? "joined" : "pool");
    if (writer)
      values.put("jobStore.nonManagedTXDataSource", "pool");
    values.put("dataSource.joined.connectionProvider.class", Joined.class.getName());
    values.put("dataSource.pool.provider", "hikaricp");
    values.put("dataSource.pool.driver", "org.postgresql.Driver");
    values.put("dataSource.pool.URL", url);
    values.put("dataSource.pool.maxConnections", "6");
    Properties settings = new Properties();
    values.forEach((key, value) -> settings.put("org.quartz." + key, value));
    return settings;
  }

  /** A job and its trigger share a name. The trigger's group is what comes before a dot in it. */
  static TriggerKey triggerKey(String name) {
    return TriggerKey.triggerKey(name, name.contains(".") ? name.split("\\.")[0] : null);
  }

  static Object run(String[] words) throws Exception {
    String name = words.length > 1 ? words[1] : "";
    switch (words[0]) {
      case "start" -> scheduler.start();
      case "stop" -> scheduler.shutdown(true);
      case "begin" -> holdTransaction = true;
      case "commit" -> holdTransaction = false;
      case "rollback" -> {
        transaction.rollback();
        holdTransaction = false;
      }
      case "at" -> schedule(name, trigger(name).startAt(new Date(Long.parseLong(words[2]))));
      case "every" ->
        schedule(name,
            trigger(name).withSchedule(SimpleScheduleBuilder.simpleSchedule()
                    .withIntervalInMilliseconds(Long.parseLong(words[2]))
                    .repeatForever()
                    .withMisfireHandlingInstructionIgnoreMisfires()));
      case "cron" ->
        schedule(name,
            trigger(name)
                .modifiedByCalendar(words.length > 3 ? words[3] : null)
                .withSchedule(CronScheduleBuilder.cronSchedule(words[2])
                        .withMisfireHandlingInstructionIgnoreMisfires()));
      case "daily" ->
        schedule(name,
            trigger(name).withSchedule(DailyTimeIntervalScheduleBuilder.dailyTimeIntervalSchedule()
                    .withIntervalInHours(24)
                    .startingDailyAt(TimeOfDay.hourAndMinuteOfDay(9, 0))));
      case "make-alone" -> scheduler.addJob(job(name, Alone.class), true, true);
      case "exclude" -> scheduler.addCalendar(name, new CronCalendar(words[2]), true, true);
      case "pause" -> scheduler.pauseTrigger(triggerKey(name));
      case "resume" -> scheduler.resumeTrigger(triggerKey(name));
      case "pause-group" -> scheduler.pauseTriggers(GroupMatcher.triggerGroupEquals(name));
      case "resume-group" -> scheduler.resumeTriggers(GroupMatcher.triggerGroupEquals(name));
      case "delete" -> scheduler.deleteJob(JobKey.jobKey(name));
      case "state" -> {
        return scheduler.getTriggerState(triggerKey(name));
      }
      case "data" -> {
        return describe(scheduler.getJobDetail(JobKey.jobKey(name)).getJobDataMap());
      }
      case "times" -> {
        return times(scheduler.getTrigger(triggerKey(name)), Integer.parseInt(words[2]));
      }
      default -> throw new IllegalArgumentException(words[0]);
    }
    return "ok";
  }

  static TriggerBuilder<Trigger> trigger(String name) {
    return TriggerBuilder.newTrigger().withIdentity(triggerKey(name));
  }

  static void schedule(String name, TriggerBuilder<?> trigger) throws SchedulerException {
    JobDetail job = job(name, name.startsWith("alone") ? Alone.class : Work.class);
    scheduler.scheduleJob(job, Set.of(trigger.build()), true);
  }

  /** A job whose name begins with `rich` has data of many types. */
  static JobDetail job(String name, Class<? extends Job> type) {
    JobDataMap data = new JobDataMap();
    data.put("runs", useProperties ? "3" : (Object) 3);
    if (name.startsWith("rich")) {
      List<String> tags = new ArrayList<>(List.of("eu", "runs"));
      data.put("customer", new Customer("A-1", tags));
      data.put("tags", tags);
      data.put("day", DayOfWeek.MONDAY);
      data.put("date", LocalDate.of(2030, 1, 2));
      data.put("unruly", new Unruly());
      data.put("nothing", (Object) null);
      data.put("price", new BigDecimal("-12.50"));
      data.put("tiny", new BigDecimal("1.5E-9"));
      data.put("huge", new BigInteger("123456789012345678901234567890"));
      data.put("large", 1.0e10);
      data.put("small", 1.0e-4f);
    }
    return JobBuilder.newJob(type).withIdentity(name).requestRecovery().usingJobData(data).build();
  }

  static String describe(JobDataMap data) {
    return new TreeMap<>(data.getWrappedMap())
        .entrySet()
        .stream()
        .map(entry
            -> entry
                + (entry.getValue() == null ? ""
                                            : ":" + entry.getValue().getClass().getSimpleName()))
        .collect(Collectors.joining(" "));
  }

  static String times(Trigger trigger, int count) throws SchedulerException {
    String calendar = trigger.getCalendarName();
    return TriggerUtils
        .computeFireTimes((OperableTrigger) trigger,
            calendar == null ? null : scheduler.getCalendar(calendar), count)
        .stream()
        .map(time -> String.valueOf(time.getTime()))
        .collect(Collectors.joining(" "));
  }
}
