package checks.good;

import fahao.client.FahaoId;

/** An entity of both JPA and MyBatis. */
@javax.persistence.Entity
@jakarta.persistence.Entity
public class Purchase {
    @javax.persistence.Id
    @jakarta.persistence.Id
    @FahaoId(value = "order", fields = "gene.key=buyer")
    public Long id;
    @FahaoId(value = "invoice", key = "shop")
    public String invoice;
    public Long buyer;
    public String shop;
    @javax.persistence.ManyToOne(cascade = javax.persistence.CascadeType.ALL)
    @jakarta.persistence.ManyToOne(cascade = jakarta.persistence.CascadeType.ALL)
    public Purchase parent;

    /** A new one. */
    public static Purchase by(long buyer, String shop) {
        Purchase purchase = new Purchase();
        purchase.buyer = buyer;
        purchase.shop = shop;
        return purchase;
    }
}
