module fahao/tests/clients

go 1.25
