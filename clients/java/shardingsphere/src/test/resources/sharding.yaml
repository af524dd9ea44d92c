dataSources:
  db0: {dataSourceClassName: com.zaxxer.hikari.HikariDataSource, jdbcUrl: "jdbc:h2:mem:db0;MODE=MySQL", username: sa}
  db1: {dataSourceClassName: com.zaxxer.hikari.HikariDataSource, jdbcUrl: "jdbc:h2:mem:db1;MODE=MySQL", username: sa}
rules:
  - !SHARDING
    tables:
      orders:
        actualDataNodes: db${0..1}.orders_${0..1}
        databaseStrategy: {complex: {shardingColumns: "id,buyer", shardingAlgorithmName: databases}}
        tableStrategy: {complex: {shardingColumns: "id,buyer", shardingAlgorithmName: tables}}
      events:
        actualDataNodes: db0.events_${202501..202503}
        tableStrategy: {standard: {shardingColumn: id, shardingAlgorithmName: months}}
      items:
        actualDataNodes: db0.items
        keyGenerateStrategy: {column: id, keyGeneratorName: item}
    shardingAlgorithms:
      databases: {type: FAHAO_GENE, props: {generator: order, id-columns: id, sharding-count: 2, stride: 2}}
      tables: {type: FAHAO_GENE, props: {generator: order, id-columns: id, sharding-count: 2}}
      months: {type: FAHAO_TIME, props: {generator: event, suffix: yyyyMM, timezone: Asia/Shanghai}}
    keyGenerators:
      item: {type: FAHAO, props: {generator: item, endpoints: "ENDPOINTS"}}
