module fahao

go 1.24
