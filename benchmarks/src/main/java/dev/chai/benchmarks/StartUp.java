package dev.chai.benchmarks;

import dev.chai.tool.ChaiTool;
import java.lang.management.ManagementFactory;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.context.ConfigurableApplicationContext;

/** A minimal application, which prints the milliseconds from the JVM's start to its own. */
@EnableAutoConfiguration
public class StartUp {

    static class Clock {
        @ChaiTool(description = "Tell the time in a city")
        String time(String city) {
            return "Noon in " + city;
        }
    }

    public static void main(String[] args) {
        try (ConfigurableApplicationContext context =
                SpringApplication.run(new Class<?>[] {StartUp.class, Clock.class}, args)) {
            long millis = ManagementFactory.getRuntimeMXBean().getUptime();
            System.out.println(Contestant.PREFIX + millis + " " + (context.containsBean("agent") ? 1 : 0));
        }
    }
}
