# A project of one family. Run `ukgen verify` here.
format: 1
name: rows
prefix: rows
