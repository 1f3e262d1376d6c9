# Conversations, paused refunds and orders survive a restart. The database must exist.
spring:
  datasource:
    # Or set SPRING_DATASOURCE_URL, SPRING_DATASOURCE_USERNAME and SPRING_DATASOURCE_PASSWORD.
    url: jdbc:postgresql://localhost:5432/chai
  sql:
    init:
      mode: always

chai:
  store:
    initialize-schema: always
