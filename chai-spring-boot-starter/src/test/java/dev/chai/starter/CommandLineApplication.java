package dev.chai.starter;

import dev.chai.agent.Agent;
import dev.chai.agent.RunRequest;
import dev.chai.tool.ChaiTool;
import org.springframework.beans.factory.annotation.Qualifier;
import org.springframework.boot.CommandLineRunner;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.annotation.Bean;
import org.springframework.stereotype.Component;

/** An application that has only the starter. */
@SpringBootApplication(proxyBeanMethods = false)
public class CommandLineApplication {

    public static void main(String[] args) {
        SpringApplication.run(CommandLineApplication.class, args);
    }

    @Bean
    CommandLineRunner ask(@Qualifier("order-desk") Agent agent) {
        return args -> System.out.println("Answer: "
                + agent.generate(RunRequest.of("Where is 42?").conversation("c"))
                        .text());
    }

    @Component
    static class OrderTools {
        @ChaiTool
        String lookup(String id) {
            return "order " + id + " has shipped";
        }
    }
}
