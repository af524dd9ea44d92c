dataSources:
  shop:
    dataSourceClassName: com.zaxxer.hikari.HikariDataSource
    jdbcUrl: jdbc:mariadb://$${shop.database::127.0.0.1:3306}/shop?createDatabaseIfNotExist=true
    username: shop
    password: shop

rules:
  - !SHARDING
    tables:
      orders:
        actualDataNodes: shop.orders_${0..3}
        tableStrategy:
          complex:
            shardingColumns: id,buyer_id
            shardingAlgorithmName: by_gene
      payments:
        actualDataNodes: shop.payments_${0..3}
        tableStrategy:
          complex:
            shardingColumns: order_id
            shardingAlgorithmName: by_gene
    shardingAlgorithms:
      by_gene:
        type: FAHAO_GENE
        props:
          generator: order
          id-columns: id,order_id
          sharding-count: 4
