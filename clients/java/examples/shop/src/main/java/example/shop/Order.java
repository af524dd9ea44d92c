package example.shop;

import fahao.client.FahaoId;

/** An order. Its ID bears the low bits of its buyer's. */
public class Order {
    @FahaoId(value = "order", fields = "gene.key=buyerId")
    public Long id;
    public long buyerId;
    public String item;
}
