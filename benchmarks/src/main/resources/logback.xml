<configuration>
  <appender name="console" class="ch.qos.logback.core.ConsoleAppender">
    <target>System.err</target>
    <encoder><pattern>%level %logger %message%n</pattern></encoder>
  </appender>
  <logger name="dev.langchain4j.service.ToolErrorHandlingNotice" level="OFF"/>
  <root level="WARN"><appender-ref ref="console"/></root>
</configuration>
