from midsag_services.cli import main

main()
