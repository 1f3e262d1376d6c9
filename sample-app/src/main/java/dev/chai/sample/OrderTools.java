package dev.chai.sample;

import dev.chai.tool.ChaiParam;
import dev.chai.tool.ChaiTool;
import dev.chai.tool.ToolException;
import java.math.BigDecimal;
import java.util.List;
import org.springframework.stereotype.Component;

@Component
class OrderTools {

    record Order(String id, String item, BigDecimal total, String status) {}

    private final List<Order> orders = List.of(
            new Order("42", "Cast-iron teapot", new BigDecimal("39.90"), "shipped"),
            new Order("43", "Assam, 500 g", new BigDecimal("14.50"), "being packed"));

    @ChaiTool(description = "Look up an order's item, total and status", idempotent = true)
    Order lookupOrder(@ChaiParam(description = "Order number") String id) {
        return orders.stream()
                .filter(order -> order.id().equals(id))
                .findFirst()
                .orElseThrow(() -> new ToolException("There is no order " + id + "."));
    }

    /** Stands for a system that has stopped answering, to show the tool timeout. */
    @ChaiTool(description = "Ask the warehouse where an order's parcel is right now", idempotent = true)
    String askWarehouse(@ChaiParam(description = "Order number") String id) throws InterruptedException {
        Thread.sleep(60_000);
        return "The parcel of order " + id + " is in bay 7.";
    }
}
