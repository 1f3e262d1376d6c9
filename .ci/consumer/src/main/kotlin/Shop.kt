package example

import dev.chai.agent.Agent
import dev.chai.agent.RunRequest
import dev.chai.tool.ChaiTool
import dev.chai.tool.ToolException
import jakarta.validation.constraints.Min
import org.springframework.boot.autoconfigure.SpringBootApplication
import org.springframework.boot.runApplication
import org.springframework.stereotype.Component
import org.springframework.validation.annotation.Validated
import org.springframework.web.bind.annotation.PostMapping
import org.springframework.web.bind.annotation.RequestBody
import org.springframework.web.bind.annotation.RestController

data class Line(val sku: String, @field:Min(1) val quantity: Int = 1, val note: String?, val isGift: Boolean = true)

/** `@Validated` puts a proxy in front of the tools. */
@Component
@Validated
open class OrderTools {

    @ChaiTool
    open fun reserve(line: Line) = line

    @ChaiTool
    open fun find(text: String, tag: String?, @Min(1) limit: Int = 10, page: Int? = 2, exact: Boolean = true): String =
        if (text.isEmpty()) throw ToolException("Give some text.") else "$text $tag $limit $page $exact"
}

@SpringBootApplication(proxyBeanMethods = false)
@RestController
class Shop(private val agent: Agent) {

    @PostMapping("/chat")
    fun chat(@RequestBody message: String) = agent.generateAsync(RunRequest.of(message)).map { it.text() }
}

fun main(args: Array<String>) {
    runApplication<Shop>(*args)
}
