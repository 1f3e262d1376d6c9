chai:
  agent:
    # For a real model, set CHAI_AGENT_MODEL (such as openai:gpt-5) and that provider's key (OPENAI_API_KEY).
    model: demo:scripted
    instructions: You help the customers of a tea shop with their orders. Be brief.
    # model-timeout: 60s is the default. The scripted model gets 5s from demo.properties.
    tool-timeout: 2s
  agents:
    guest:
      tools: [lookupOrder, askWarehouse, upgradeToExpress]
    support:
      tools: [lookupOrder, askWarehouse, upgradeToExpress, refund]
  store:
    type: jdbc # H2 in memory, or PostgreSQL with the postgres profile

server:
  address: 127.0.0.1 # The accounts' password is on the page.

spring:
  mvc:
    problemdetails:
      enabled: true

management:
  endpoints:
    web:
      exposure:
        include: health, chai, chaiui
