// Saves orders with GORM, keyed by the generator "default" of the nodes that are named as arguments.
package main

import (
	"context"
	"encoding/json"
	"io"
	"log"
	"os"

	"gorm.io/driver/sqlite"
	"gorm.io/gorm"

	"fahao"
)

// Order has a key that is a BIGINT in the database and a string in JSON.
type Order struct {
	ID   fahao.ID `gorm:"primaryKey;autoIncrement:false" json:"id"`
	Item string   `json:"item"`
}

var orderIDs *fahao.Generator

// BeforeCreate gives an order its key, unless it has one. If that fails, so does the insert.
func (o *Order) BeforeCreate(tx *gorm.DB) error {
	if o.ID != 0 {
		return nil
	}
	id, err := orderIDs.Next(tx.Statement.Context)
	o.ID = fahao.ID(id)
	return err
}

func run(ctx context.Context, nodes []string, out io.Writer) error {
	client, err := fahao.Dial(ctx, nodes)
	if err != nil {
		return err
	}
	defer client.Close()
	if orderIDs, err = client.Generator(ctx, "default"); err != nil {
		return err
	}

	db, err := gorm.Open(sqlite.Open(":memory:"))
	if err != nil {
		return err
	}
	db = db.WithContext(ctx)
	if err := db.AutoMigrate(&Order{}); err != nil {
		return err
	}
	if err := db.Create([]*Order{{Item: "tea"}, {Item: "rice"}, {ID: 7, Item: "salt"}}).Error; err != nil {
		return err
	}
	var orders []Order
	if err := db.Order("id").Find(&orders).Error; err != nil {
		return err
	}
	return json.NewEncoder(out).Encode(orders)
}

func main() {
	if err := run(context.Background(), os.Args[1:], os.Stdout); err != nil {
		log.Fatal(err)
	}
}
