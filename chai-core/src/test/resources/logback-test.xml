<configuration>
  <!-- Tests provoke faults on purpose. Those that assert on the log attach their own appender. -->
  <root level="WARN"/>
</configuration>
