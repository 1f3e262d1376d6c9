package dev.chai.sample;

import dev.chai.tool.ChaiParam;
import dev.chai.tool.ChaiTool;
import dev.chai.tool.ToolContext;
import dev.chai.tool.ToolException;
import java.math.BigDecimal;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;
import org.springframework.transaction.annotation.Transactional;

/** The model chooses the arguments, so whose orders they are comes from the {@link ToolContext} instead. */
@Component
class OrderTools {

    static final String CUSTOMER = "customer";

    record Order(String id, String item, BigDecimal total, String status) {}

    record Refund(String id, BigDecimal amount) {}

    private final JdbcClient db;

    OrderTools(JdbcClient db) {
        this.db = db;
    }

    @ChaiTool(description = "Look up an order's item, total and status", idempotent = true)
    Order lookupOrder(@ChaiParam(description = "Order number") String id, ToolContext context) {
        return db.sql("select id, item, total, status from orders where customer = ? and id = ?")
                .param(context.get(CUSTOMER))
                .param(id)
                .query(Order.class)
                .optional()
                .orElseThrow(() -> new ToolException("There is no order " + id + "."));
    }

    /** Stands for a system that has stopped answering, to show the tool timeout. */
    @ChaiTool(description = "Ask the warehouse where an order's parcel is right now", idempotent = true)
    String askWarehouse(@ChaiParam(description = "Order number") String id, ToolContext context)
            throws InterruptedException {
        Order order = lookupOrder(id, context);
        Thread.sleep(60_000);
        return "The parcel of order " + order.id() + " is in bay 7.";
    }

    /** The warehouse hangs between the two writes. At the timeout the first is rolled back, with no code for it. */
    @ChaiTool(description = "Send an order by express, for a fee")
    @Transactional
    Order upgradeToExpress(@ChaiParam(description = "Order number") String id, ToolContext context)
            throws InterruptedException {
        String order = " where customer = ? and id = ?";
        db.sql("update orders set total = total + 5" + order)
                .param(context.get(CUSTOMER))
                .param(id)
                .update();
        askWarehouse(id, context);
        db.sql("update orders set status = 'sent by express'" + order)
                .param(context.get(CUSTOMER))
                .param(id)
                .update();
        return lookupOrder(id, context);
    }

    /** A repeat of a call that timed out has the same key, so it succeeds and changes nothing. Another is refused. */
    @ChaiTool(description = "Refund all or part of an order, once", requiresApproval = true)
    Refund refund(@ChaiParam(description = "Order number") String id, BigDecimal amount, ToolContext context) {
        BigDecimal total = lookupOrder(id, context).total();
        if (amount.signum() <= 0
                || amount.compareTo(total) > 0
                || amount.stripTrailingZeros().scale() > 2) {
            throw new ToolException("The amount must be from 0.01 to " + total + ", in whole cents.");
        }
        int updated = db.sql("""
                        update orders set status = 'refunded', refunded = :amount, refund_key = :key
                        where customer = :customer and id = :id and (refund_key is null or refund_key = :key)""")
                .param("amount", amount)
                .param("key", context.idempotencyKey())
                .param("customer", context.get(CUSTOMER))
                .param("id", id)
                .update();
        if (updated == 0) {
            throw new ToolException("Order " + id + " has already had its refund.");
        }
        return new Refund(id, amount);
    }
}
