package dev.chai.benchmarks;

import dev.chai.tool.ChaiTool;
import java.util.List;
import java.util.concurrent.atomic.LongAdder;
import org.springframework.ai.tool.annotation.Tool;

/** The same ten tools for every library. The mock calls only the first. */
public class Shop {

    final LongAdder calls = new LongAdder();
    private final String result;
    private final boolean hangs;

    Shop(Job job) {
        result = job.toolResult();
        hangs = job.has("toolsHang");
    }

    @ChaiTool(description = "Look up an order by its number")
    @Tool(description = "Look up an order by its number")
    @dev.langchain4j.agent.tool.Tool("Look up an order by its number")
    public String lookupOrder(String id) throws InterruptedException {
        calls.increment();
        if (hangs) {
            Thread.sleep(Long.MAX_VALUE);
        }
        return result;
    }

    @ChaiTool(description = "Cancel an order that has not shipped")
    @Tool(description = "Cancel an order that has not shipped")
    @dev.langchain4j.agent.tool.Tool("Cancel an order that has not shipped")
    public String cancelOrder(String id, String reason) {
        return result;
    }

    @ChaiTool(description = "Search the catalogue for products")
    @Tool(description = "Search the catalogue for products")
    @dev.langchain4j.agent.tool.Tool("Search the catalogue for products")
    public String searchCatalogue(String query, int limit) {
        return result;
    }

    @ChaiTool(description = "Check how many of a product are in stock")
    @Tool(description = "Check how many of a product are in stock")
    @dev.langchain4j.agent.tool.Tool("Check how many of a product are in stock")
    public String checkStock(String sku, String warehouse) {
        return result;
    }

    @ChaiTool(description = "Quote the price of shipping a parcel")
    @Tool(description = "Quote the price of shipping a parcel")
    @dev.langchain4j.agent.tool.Tool("Quote the price of shipping a parcel")
    public String quoteShipping(String country, double kilograms, boolean express) {
        return result;
    }

    @ChaiTool(description = "Change the delivery address of an order")
    @Tool(description = "Change the delivery address of an order")
    @dev.langchain4j.agent.tool.Tool("Change the delivery address of an order")
    public String changeAddress(String id, String street, String city, String postcode) {
        return result;
    }

    @ChaiTool(description = "List a customer's invoices for a year")
    @Tool(description = "List a customer's invoices for a year")
    @dev.langchain4j.agent.tool.Tool("List a customer's invoices for a year")
    public String listInvoices(String customer, int year) {
        return result;
    }

    @ChaiTool(description = "Add products to a customer's basket")
    @Tool(description = "Add products to a customer's basket")
    @dev.langchain4j.agent.tool.Tool("Add products to a customer's basket")
    public String addToBasket(String customer, List<String> skus) {
        return result;
    }

    @ChaiTool(description = "Find where a parcel is now")
    @Tool(description = "Find where a parcel is now")
    @dev.langchain4j.agent.tool.Tool("Find where a parcel is now")
    public String trackParcel(String trackingNumber) {
        return result;
    }

    @ChaiTool(description = "Open a support ticket for a person to follow up")
    @Tool(description = "Open a support ticket for a person to follow up")
    @dev.langchain4j.agent.tool.Tool("Open a support ticket for a person to follow up")
    public String openTicket(String subject, String body, int priority) {
        return result;
    }
}
